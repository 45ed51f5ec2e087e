// The operators that draw random numbers.
#include "inner_primitives.hpp"
#include "ir/kernel_types.hpp"
#include "onnx/operators/call.hpp"

#include <bit>
#include <random>

namespace clgraft::primitives::onnx {
namespace {

term draw(const call& node, const dim_list& shape, bool are_normal) {
    std::random_device entropy;
    const uint64_t seed =
        node.has("seed") ? std::bit_cast<uint64_t>(node.real("seed")) : uint64_t{entropy()} << 32U | entropy();
    return {node.builder, apply(node.builder, random_numbers{shape, seed, are_normal}, {})};
}

term decompose_random(const call& node, bool is_normal) {
    const bool is_like = !node.has("shape");
    const data_type type = node.element_type("dtype", is_like ? node[0].type() : data_type::f32);
    if (!is_floating(type)) refuse("it gives floats, not {}", to_string(type));
    const term numbers = draw(node, is_like ? node[0].shape() : dim_list(node.integer_list("shape")), is_normal)
                             .as(core::computed_as(type));
    if (is_normal) return (numbers * node.real("scale") + node.real("mean")).as(type);
    return (numbers * (node.real("high") - node.real("low")) + node.real("low")).as(type);
}

term decompose_bernoulli(const call& node) {
    const term chances = node[0].widened();
    return (draw(node, chances.shape(), false).as(chances.type()) < chances)
        .as(node.element_type("dtype", node[0].type()));
}

/// A sample is the number of running totals that a uniform share of the whole has reached.
term decompose_multinomial(const call& node) {
    const term logits = node[0].widened();
    const int64_t count = node.integer("sample_size");
    const data_type type = node.element_type("dtype");
    if (logits.rank() != 2 || logits.shape()[1] == 0 || count < 1 || (type != data_type::i32 && type != data_type::i64))
        refuse("it takes [batch, classes], and gives one or more samples as i32 or i64; got {}, {} and {}",
               to_string(logits.shape()), count, to_string(type));
    cumulative_sum running;
    running.axis = 1;
    const term totals(node.builder,
                      compute(node.builder, running, {(logits - logits.reduced("max", {1}, true)).of("exp").id()}));
    const dim last = totals.shape()[1] - 1;
    const term shares =
        draw(node, {totals.shape()[0], count}, false).as(totals.type()) * totals.part(1, last, last + 1);
    return totals.part(1, 0, last).unsqueezed(1).with("less_equal", shares.unsqueezed(2)).as(type).reduced("sum", {2});
}

void mark_random(node& made, const checked_node& /*checked*/) {
    made.parameters[std::string(core::run_number_parameter)] = argument_kind::u64;
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial: Each run draws new numbers,
///   of f32's precision. With a `seed`, each new program repeats the same series, which is not ONNX Runtime's.
std::vector<operator_row> random_operators() {
    const parameter seed = attr("seed", 0.0);
    const auto row = [&](std::string_view type, bool is_normal) {
        std::vector<parameter> all{seed, attr(is_normal ? "mean" : "low", 0.0),
                                   attr(is_normal ? "scale" : "high", 1.0)};
        if (type.ends_with("Like")) {
            all.insert(all.end(), {in("input"), attr("dtype", 0)});
        } else {
            // In a loop, an input that it does not read makes it a part of the body.
            all.insert(all.end(), {optional_in("after"), attr("dtype", 1), required_attr("shape", integers())});
        }
        return operator_row{type, all, [is_normal](const call& node) { return decompose_random(node, is_normal); }, 1,
                            mark_random};
    };
    return {
        row("RandomNormal", true),
        row("RandomNormalLike", true),
        row("RandomUniform", false),
        row("RandomUniformLike", false),
        {"Bernoulli", {in("input"), seed, attr("dtype", 0)}, decompose_bernoulli, 1, mark_random},
        {"Multinomial",
         {in("input"), seed, attr("dtype", 6), attr("sample_size", 1)},
         decompose_multinomial,
         1,
         mark_random},
    };
}

} // namespace clgraft::primitives::onnx
