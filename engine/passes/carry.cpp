#include "passes/carry.hpp"

#include "ir/errors.hpp"
#include "passes/infer.hpp"

#include <regex>

namespace clgraft::core {
namespace {

/// What the pattern's "*" stands for in the name; empty if it has none.
std::optional<std::string> text_for_star(std::string_view pattern, std::string_view name) {
    const size_t star = pattern.find('*');
    if (star == pattern.npos) return pattern == name ? std::optional("") : std::nullopt;
    const std::string_view end = pattern.substr(star + 1);
    if (name.size() + 1 < pattern.size() || !name.starts_with(pattern.substr(0, star)) || !name.ends_with(end))
        return {};
    return std::string(name.substr(star, name.size() - star - end.size()));
}

void add_pairs(const checked_topology& topology, const std::string& assignment, std::vector<carried_tensor>& pairs) {
    const size_t equals = assignment.rfind('=');
    const std::string from = assignment.substr(0, equals);
    const std::string to = assignment.substr(equals + 1);
    const auto stars = std::ranges::count(from, '*');
    if (equals == std::string::npos || stars > 1 || stars != std::ranges::count(to, '*'))
        refuse(R"(a carry is OUTPUT=INPUT, with one "*" on each side or none; got "{}")", assignment);
    std::vector<std::string> inputs;
    for (const size_t index : topology.inputs) inputs.push_back(topology.nodes[index].id);
    const size_t before = pairs.size();
    for (size_t output = 0; output < topology.output_names.size(); ++output) {
        const std::string& name = topology.output_names[output];
        const std::optional<std::string> text = text_for_star(from, name);
        if (!text) continue;
        const std::string wanted = stars == 0 ? to : std::string(to).replace(to.find('*'), 1, *text);
        const auto input = static_cast<size_t>(std::ranges::find(inputs, wanted) - inputs.begin());
        if (input == inputs.size())
            refuse(R"("{}" cannot be carried to "{}", which is not among the inputs: {})", name, wanted,
                   quoted_list(inputs));
        if (std::ranges::any_of(pairs,
                                [&](const auto& other) { return other.output == output || other.input == input; }))
            refuse(R"("{}" or "{}" is carried twice)", name, wanted);
        pairs.push_back({output, input});
    }
    if (pairs.size() == before)
        refuse("the carry \"{}\" names no output; they are: {}", assignment, quoted_list(topology.output_names));
}

/// Sets the axis and the start, from what is declared of the input and inferred of the output.
void find_growth(carried_tensor& tensor, const layout& input, const layout& output) {
    const bool is_shaped = output.source == shape_source::given;
    if (!input.padding.empty()) refuse("a carried input cannot have padding");
    if ((output.data_type != data_type::unset && output.data_type != input.data_type) ||
        (is_shaped && output.rank() != input.rank()))
        refuse("it is {}, so it cannot take a carried output of {}", to_string(input), to_string(output));
    tensor.start = input;
    for (size_t axis = 0; is_shaped && axis < input.rank(); ++axis) {
        const std::optional<std::string> name = dimension_name(input.shape[axis]);
        const expr& next = output.shape[axis];
        if (!name || name == dimension_name(next)) continue;
        const bool follows_itself = std::regex_search(next.text(), std::regex("\\b" + *name + "\\b|^\\?$"));
        tensor.start.shape[axis] = follows_itself ? 0 : next;
        if (follows_itself && std::exchange(tensor.axis, axis))
            refuse("it is {}, and its carried output {}; only one axis can grow", to_string(input), to_string(output));
    }
    if (!tensor.axis) return;
    axis_order order = input.memory_order();
    const auto outermost = std::ranges::find(order, static_cast<int64_t>(*tensor.axis));
    std::rotate(order.begin(), outermost, outermost + 1);
    tensor.start.order = std::ranges::is_sorted(order) ? axis_order() : order;
}

} // namespace

std::vector<carried_tensor> carry(checked_topology& target, const std::vector<std::string>& assignments) {
    std::vector<carried_tensor> pairs;
    for (const std::string& assignment : assignments) add_pairs(target, assignment, pairs);
    if (pairs.empty()) return pairs;
    const std::vector<inferred_node> inferred = infer(target);
    for (carried_tensor& tensor : pairs) {
        const port source = target.outputs[tensor.output];
        node& input = target.nodes[target.inputs[tensor.input]];
        layout& declared = input.declared_input.value();
        with_node(input.id, [&] { find_growth(tensor, declared, inferred[source.node].outputs[source.output]); });
        // Users' kernels see it as it was declared.
        input.free_layouts = declared.order.empty();
        if (!input.free_layouts && tensor.start.order != declared.order) {
            with_node(input.id, [&] {
                refuse("to be carried, it needs no order, or {}", to_string(expr_list(tensor.start.order)));
            });
        }
        declared.order = tensor.start.order;
        input.growing_axis = tensor.axis;
        target.nodes[source.node].output_orders[source.output] = declared.order;
    }
    return pairs;
}

} // namespace clgraft::core
