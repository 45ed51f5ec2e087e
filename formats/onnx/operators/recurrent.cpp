// RNN, GRU and LSTM: one product for the inputs of all steps, and one launch for the steps.
#include "inner_primitives.hpp"
#include "onnx/operators/call.hpp"

#include <cctype>

namespace clgraft::primitives::onnx {
namespace {

using texts = std::vector<std::string>;

/// In `source`, {0} and {1} stand for alpha and beta. It has a default for each that it takes.
struct gate_function {
    std::string_view source;
    reals defaults = {};
};

const std::map<std::string, gate_function>& gate_functions() {
    static const std::map<std::string, gate_function> table{
        {"relu", {"x < 0.0f ? 0.0f : x"}},
        {"tanh", {"clgraft_tanh(x)"}},
        {"sigmoid", {"1.0f / clgraft_one_plus_exp(-x)"}},
        {"affine", {"{0} * x + {1}", {1, 0}}},
        {"leakyrelu", {"x < 0.0f ? {0} * x : x", {0.01}}},
        {"thresholdedrelu", {"x > {0} ? x : 0.0f", {1}}},
        {"scaledtanh", {"{0} * clgraft_tanh({1} * x)", {1, 1}}},
        {"hardsigmoid", {"{0} * x + {1} < 0.0f ? 0.0f : {0} * x + {1} > 1.0f ? 1.0f : {0} * x + {1}", {0.2, 0.5}}},
        {"elu", {"x < 0.0f ? {0} * expm1(x) : x", {1}}},
        {"softsign", {"x / (1.0f + fabs(x))"}},
        {"softplus", {"(x < 0.0f ? 0.0f : x) + log1p(clgraft_exp(-fabs(x)))"}},
    };
    return table;
}

/// The functions that take an alpha or a beta use up those lists in turn.
texts sources_of_functions(const call& node, const texts& usual, int64_t directions) {
    texts names = node.get<texts>("activations");
    if (names.empty()) {
        for (int64_t i = 0; i < directions; ++i) names.insert(names.end(), usual.begin(), usual.end());
    }
    // A plain RNN's default names two, whatever its direction.
    if (usual.size() == 1 && names.size() == 2) names.resize(static_cast<size_t>(directions));
    if (std::ssize(names) != directions * std::ssize(usual))
        refuse("\"activations\" must name {} functions, got {}", directions * std::ssize(usual), names.size());
    std::array lists{node.real_list("activation_alpha"), node.real_list("activation_beta")};
    for (std::string& name : names) {
        std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
        const auto found = gate_functions().find(name);
        if (found == gate_functions().end())
            refuse("unknown activation \"{}\"; they are: {}", name, core::quoted_keys(gate_functions()));
        std::array<std::string, 2> constants;
        for (size_t i = 0; i < found->second.defaults.size(); ++i) {
            reals& left = lists.at(i);
            constants.at(i) = "(" + float_literal(left.empty() ? found->second.defaults[i] : left.front()) + ")";
            if (!left.empty()) left.erase(left.begin());
        }
        name = fmt::format(fmt::runtime(found->second.source), constants[0], constants[1]);
    }
    return names;
}

std::vector<term> decompose_recurrent(const call& node, recurrence described, const texts& usual) {
    const std::string& direction = node.one_of("direction", {"forward", "reverse", "bidirectional"});
    const int64_t directions = direction == "bidirectional" ? 2 : 1;
    const bool batch_first = node.flag("layout");
    described.reverses = direction != "forward";
    described.functions = sources_of_functions(node, usual, directions);
    described.limit = node.real("clip");
    if (!(described.limit > 0)) refuse("\"clip\" must be positive, not {}", described.limit);
    if (node[0].widened().type() != data_type::f32) core::fail(status::unsupported, "it takes no f64");
    if (node[0].rank() != 3 || node[2].rank() != 3)
        refuse("X and R must have rank 3, got {} and {}", to_string(node[0].shape()), to_string(node[2].shape()));
    const term x = (batch_first ? node[0].permuted({1, 0, 2}) : node[0]).widened();
    const dim steps = x.shape()[0];
    const dim batch = x.shape()[1];
    const dim units = node.has("hidden_size") ? node.integer("hidden_size") : node[2].shape()[2];
    const dim width = described.gates * units;
    const auto or_zeros = [&](std::string_view name, const dim_list& shape) {
        return node.has(name) ? node.shaped(name, shape).widened() : x.number(0).expanded(shape);
    };
    const auto first = [&](std::string_view name) {
        return batch_first ? or_zeros(name, {batch, directions, units}).permuted({1, 0, 2})
                           : or_zeros(name, {directions, batch, units});
    };
    const term biases = or_zeros("B", {directions, 2 * width});
    // A GRU may reset the last of them together with its product.
    const dim apart = described.gates == 3 ? units : 0;
    const term bias = biases.part(1, 0, width) + biases.part(1, width, 2 * width - apart).padded({0, 0}, {0, apart});
    const term extras =
        described.gates == 4 ? or_zeros("P", {directions, 3 * units}) : biases.part(1, 2 * width - units, 2 * width);
    const term weights = or_zeros("W", {directions, width, x.shape()[2]}).reshaped({directions * width, x.shape()[2]});
    const term given = x.times(weights.permuted({1, 0})) + bias.reshaped({directions * width});
    const term lengths = node.has("sequence_lens") ? node.shaped("sequence_lens", {batch}).as(data_type::i32)
                                                   : x.counting(1).size(steps).as(data_type::i32).expanded({batch});
    const value_list made = apply(node.builder, described,
                                  {given.reshaped({steps, batch, directions, width}).id(),
                                   or_zeros("R", {directions, width, units}).permuted({0, 2, 1}).id(), extras.id(),
                                   lengths.id(), first("initial_h").id(), first("initial_c").id()});
    std::vector<term> results;
    for (const value_id id : made) {
        const term result = term(node.builder, id).as(node[0].type());
        results.push_back(batch_first ? result.with_axis_moved(result.rank() - 2, 0) : result);
    }
    return results;
}

operator_row recurrent_row(std::string_view type, int64_t gates, const texts& usual, std::vector<parameter> own = {}) {
    const std::string_view variant = own.empty() ? "" : own.back().name;
    own.insert(own.begin(),
               {in("X"), in("W"), in("R"), optional_in("B"), optional_in("sequence_lens"), optional_in("initial_h"),
                attr("hidden_size", 0), attr("direction", "forward"), attr("layout", 0).from(14),
                attr("clip", std::numeric_limits<double>::infinity()), attr("activations", texts()),
                attr("activation_alpha", reals()), attr("activation_beta", reals())});
    const auto decompose = [=](const call& node) {
        return decompose_recurrent(node, {.gates = gates, .is_variant = !variant.empty() && node.integer(variant) != 0},
                                   usual);
    };
    return {type, std::move(own), decompose, gates == 4 ? size_t{3} : size_t{2}};
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - RNN GRU LSTM: They take no f64. The state is in local memory, so an LSTM on a GPU has at most 2,048 units. A row
///   of length 0 ends in a state of zeros, as in ONNX Runtime.
std::vector<operator_row> recurrent_operators() {
    return {
        recurrent_row("RNN", 1, {"Tanh"}),
        recurrent_row("GRU", 3, {"Sigmoid", "Tanh"}, {attr("linear_before_reset", 0)}),
        recurrent_row("LSTM", 4, {"Sigmoid", "Tanh", "Tanh"},
                      {optional_in("initial_c"), optional_in("P"), attr("input_forget", 0)}),
    };
}

} // namespace clgraft::primitives::onnx
