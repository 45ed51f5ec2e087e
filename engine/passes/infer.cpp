#include "passes/infer.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "passes/check_descriptor.hpp"

namespace clgraft::core {
namespace {

lowering_setup setup_for(const std::vector<layout>& inputs, const graph_defaults& defaults, const named_sizes& known) {
    lowering_setup setup{.devices = {}, .dimensions = known, .defaults = defaults, .trace = std::make_shared<trace>()};
    for (const layout& input : inputs) {
        for (const expr& size : input.shape) {
            const std::optional<std::string> name = dimension_name(size);
            if (name && !setup.dimensions.contains(*name)) setup.dimensions[*name] = setup.trace->dimension(*name, {});
        }
    }
    return setup;
}

inferred_node described(const inference& types, const inference::outcome& found) {
    inferred_node result{{}, found.problem};
    for (const inference::tensor& output : found.outputs) result.outputs.push_back(types.describe(output));
    return result;
}

} // namespace

inference::inference(const std::vector<layout>& inputs, const graph_defaults& defaults, const named_sizes& known)
    : setup_(setup_for(inputs, defaults, known)), builder_(graph_, setup_) {}

inference::tensor inference::add_stated(const std::string& name, data_type type,
                                        const std::vector<std::optional<expr>>& sizes) try {
    tensor_layout stated(type, {});
    for (const std::optional<expr>& size : sizes)
        stated.shape.push_back(size ? evaluate(*size, {&setup_.dimensions}) : setup_.trace->unknown());
    builder_.begin(name, 0, {});
    return builder_.add_input(normalised(std::move(stated)));
} catch (const error&) {
    return {};
}

inference::tensor inference::add_input(const std::string& name, const layout& declared) {
    return add_stated(name, declared.data_type, {declared.shape.begin(), declared.shape.end()});
}

value_id inference::add_constant(const std::string& name, const layout& described, const blob& values) {
    builder_.begin(name, 0, {});
    // Only a device needs the digest.
    return builder_.add(std::make_shared<const constant>(constant{described, values, {}}));
}

value_id inference::add_unranked(const std::string& name, data_type type) {
    builder_.begin(name, 0, {});
    const value_id made = builder_.add_input({type, {setup_.trace->unknown()}});
    builder_.forget_rank(made);
    return made;
}

inference::outcome inference::add(const node& item, const std::vector<tensor>& inputs,
                                  std::vector<bool> is_graph_output) {
    outcome result{std::vector<tensor>(item.output_count)};
    value_list arguments;
    for (const tensor& input : inputs) {
        if (!input) return result;
        arguments.push_back(*input);
    }
    const bool has_ranks = std::ranges::all_of(arguments, [&](value_id id) { return has_rank(id); });
    trace& sizes = *setup_.trace;
    sizes.forget_guesses();
    builder_.begin(item.id, 0, std::move(is_graph_output));
    const size_t first_own = graph_.values.size();
    value_list outputs;
    try {
        outputs = with_node(item.id, [&] {
            return item.kernel ? builder_.add(*item.kernel, arguments) : item.lower(builder_, arguments);
        });
    } catch (const error& failure) {
        if (has_ranks && !sizes.has_guess()) result.problem = failure;
    } catch (const not_inferable&) {
        // The outputs stay unknown.
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
        tensor_layout found = builder_.layout_of(outputs[i]);
        if (sizes.has_guess()) {
            for (dim& size : found.shape) size = sizes.unknown();
            outputs[i] = builder_.add(typed_operator(), {outputs[i]}, {{found.data_type, found.shape}}).front();
        }
        if ((!has_ranks || sizes.has_rank_guess()) && outputs[i] >= first_own) builder_.forget_rank(outputs[i]);
        result.outputs[i] = outputs[i];
    }
    return result;
}

layout inference::describe(const tensor& described) const {
    if (!described) return {};
    const tensor_layout& found = graph_.values[*described].layout;
    if (!has_rank(*described)) return layout::unshaped(found.data_type);
    layout result(found.data_type, {});
    for (const dim& size : found.shape)
        result.shape.push_back(size.is_fixed() ? expr(size.value()) : size.expression());
    return result;
}

std::vector<inferred_node> infer(const checked_topology& topology, const named_sizes& known) {
    std::vector<layout> declared;
    for (const size_t index : topology.inputs) declared.push_back(topology.nodes[index].declared_input.value());
    inference types(declared, topology.defaults, known);
    std::vector<std::vector<bool>> is_graph_output = mark_outputs(topology);
    std::vector<inference::outcome> found;
    std::vector<inferred_node> results;
    for (size_t i = 0; i < topology.nodes.size(); ++i) {
        const node& item = topology.nodes[i];
        std::vector<inference::tensor> inputs;
        for (const port& source : topology.sources[i]) inputs.push_back(found[source.node].outputs[source.output]);
        found.push_back(item.declared_input ? inference::outcome{{types.add_input(item.id, *item.declared_input)}}
                                            : types.add(item, inputs, std::move(is_graph_output[i])));
        results.push_back(described(types, found.back()));
    }
    return results;
}

inferred_node infer(const node& item, const std::vector<layout>& inputs) {
    if (item.declared_input) return {{*item.declared_input}, {}};
    inference types(inputs, {});
    std::vector<inference::tensor> given;
    for (const layout& input : inputs) {
        if (input.source != shape_source::given || !given.emplace_back(types.add_input("input", input)))
            refuse("an input needs a type, and a shape of numbers and names; got {}", to_string(input));
    }
    try {
        if (item.kernel) with_node(item.id, [&] { check_descriptor(*item.kernel, types.dimensions()); });
    } catch (const error& failure) {
        return {std::vector<layout>(item.output_count), failure};
    }
    return described(types, types.add(item, given));
}

} // namespace clgraft::core
