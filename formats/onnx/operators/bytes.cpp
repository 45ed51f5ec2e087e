#include "onnx/operators/bytes.hpp"

#include "inner_primitives.hpp"

namespace clgraft::primitives::onnx {
namespace {

using namespace host;

/// The origin of a result of `dequantised`. Its views have the same one, and another id.
struct dequantisation {
    value_id result;
    quantised_tensor source;
};

/// No sum of so many terms leaves i32.
constexpr int64_t max_safe_depth = 32768;

bool has_bytes(const term& x) { return x.type() == data_type::u8 || x.type() == data_type::i8; }

/// How far the weights' zero points are from the one that the kernels take. Nothing if that is known to be zero.
std::optional<term> surplus_of(const quantised_tensor& weights) {
    const int middle = weights.values.type() == data_type::u8 ? 128 : 0;
    const constant_ptr known = weights.zero.builder().constant_of(weights.zero.id());
    if (known && std::ranges::all_of(elements<int64_t>(*known), [&](int64_t zero) { return zero == middle; }))
        return {};
    return weights.zero.as(data_type::i32) - middle;
}

term ones(const term& beside, const dim_list& shape) {
    return term(beside.builder(), scalar(beside.builder(), data_type::i8, 1)).expanded(shape);
}

void check_types(const quantised_tensor& operand) {
    if (!has_bytes(operand.values) || operand.zero.type() != operand.values.type())
        refuse("it takes u8 or i8 with a zero point of the same type, got {} and {}", to_string(operand.values.type()),
               to_string(operand.zero.type()));
}

/// Nothing unless its scales and zero points differ along no other axis than `axis`.
std::optional<quantised_tensor> source_of(const term& x, std::optional<size_t> axis = {}) {
    const auto origin = x.builder().origin_of<dequantisation>(x.id());
    if (!origin || origin->result != x.id()) return {};
    for (const term& part : {origin->source.zero, origin->source.scale.value()}) {
        const bool is_along = axis && part.rank() + *axis == x.rank() && part.shape()[0] == part.shape().product();
        if (part.rank() != 0 && !is_along) return {};
    }
    return origin->source;
}

/// One for each filter becomes one for each channel of a convolution's result.
term per_channel(const term& per_filter) {
    return per_filter.rank() == 0 ? per_filter : per_filter.reshaped(per_filter.shape().part(0, per_filter.rank() - 1));
}

} // namespace

term integer_product(const quantised_tensor& a, const quantised_tensor& b) {
    check_types(a);
    check_types(b);
    lowering& builder = a.values.builder();
    const dim_list shape = infer(byte_product(), builder, {a.values.id(), b.values.id()}).shape;
    const term left = a.values.rank() == 1 ? a.values.unsqueezed(0) : a.values;
    const term right = b.values.rank() == 1 ? b.values.unsqueezed(1) : b.values;
    const bool is_by_row = a.zero.rank() != 0;
    const auto times = [&](const term& weights) {
        return term(builder, apply(builder, byte_product(),
                                   {left.id(), weights.id(), (is_by_row ? left.number(0) : a.zero).id()}));
    };
    term sums = times(right);
    if (const std::optional<term> surplus = surplus_of(b))
        sums = sums - times(ones(left, {right.shape()[right.rank() - 2], 1})) * *surplus;
    if (is_by_row)
        sums = sums - a.zero.as(data_type::i32) *
                          (right.as(data_type::i32) - b.zero.as(data_type::i32)).reduced("sum", {-2}, true);
    return sums.reshaped(shape);
}

term integer_convolution(const convolution& described, const quantised_tensor& x, const quantised_tensor& w) {
    check_types(x);
    check_types(w);
    lowering& builder = x.values.builder();
    const auto with = [&](const term& weights) {
        return term(builder, apply(builder, byte_convolution{described}, {x.values.id(), weights.id(), x.zero.id()}));
    };
    const term sums = with(w.values);
    const std::optional<term> surplus = surplus_of(w);
    if (!surplus) return sums;
    dim_list shape = w.values.shape();
    const dim filters = std::exchange(shape[0], described.groups);
    term totals = with(ones(sums, shape));
    if (described.groups != 1 && filters != described.groups)
        totals = totals.taken(1, sums.counting(filters) / sums.counting(1).size(filters / described.groups));
    return sums - totals * per_channel(*surplus);
}

term quantised(const term& steps, const term& zero) {
    if (is_floating(zero.type()) || size_of(zero.type()) > 2)
        core::fail(status::unsupported, "it gives integers of 8 or 16 bits, not {}", to_string(zero.type()));
    return (steps.widened().of("round") + zero.as(steps.widened().type())).as(zero.type());
}

quantised_tensor quantised_by_range(const term& floats) {
    const term x = floats.widened();
    const term least = x.reduced("min").with("min", 0);
    const term range = x.reduced("max").with("max", 0) - least;
    const term scale = range.with("equal", 0).picks(x.number(1), range / 255);
    const term zero = (least.of("negative") / scale).of("round").as(data_type::u8);
    return {quantised(x / scale, zero), zero, scale};
}

term dequantised(const quantised_tensor& source, data_type type) {
    const term steps = source.values.as(data_type::f32) - source.zero.as(data_type::f32);
    const term result = (steps * source.scale.value().widened()).as(type);
    if (type == data_type::f32 && has_bytes(source.values) && source.zero.type() == source.values.type() &&
        !result.builder().only_infers())
        result.builder().set_origin(result.id(), dequantisation{result.id(), source});
    return result;
}

std::optional<term> product_of_dequantised(const term& a, const term& b, bool transposes_b) {
    if (a.rank() < 2 || b.rank() < 2) return {};
    const auto left = source_of(a);
    auto right = source_of(b, b.rank() - (transposes_b ? 2 : 1));
    if (!left || !right || a.shape().back() > max_safe_depth) return {};
    const auto by_column = [&](const term& part) { return part.rank() == 0 ? part : part.reshaped({part.shape()[0]}); };
    if (transposes_b) right = {right->values.permuted({1, 0}), by_column(right->zero), by_column(right->scale.value())};
    return integer_product(*left, *right).as(data_type::f32) *
           (left->scale.value().widened() * right->scale.value().widened());
}

std::optional<term> convolution_of_dequantised(const convolution& described, const term& x, const term& w) {
    const auto input = source_of(x);
    const auto filters = source_of(w, 0);
    if (!input || !filters || w.rank() < 3 || w.shape().part(1, w.rank()).product() > max_safe_depth) return {};
    return integer_convolution(described, *input, *filters).as(data_type::f32) *
           per_channel(input->scale.value().widened() * filters->scale.value().widened());
}

std::optional<term> greatest_of_dequantised(const pooling& described, const term& x) {
    auto source = source_of(x);
    const constant_ptr scale = source ? x.builder().constant_of(source->scale.value().id()) : nullptr;
    if (!scale || !(elements<double>(*scale).front() > 0)) return {};
    source->values = {x.builder(), apply(x.builder(), described, {source->values.id()}).front()};
    return dequantised(*source, x.type());
}

} // namespace clgraft::primitives::onnx
