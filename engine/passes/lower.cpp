#include "ir/errors.hpp"
#include "passes/passes.hpp"

#include <set>

namespace clgraft::core {

graph lower(const checked_topology& topology, const std::vector<layout>& inputs,
            const std::vector<size_t>& node_devices, const lowering_setup& setup) {
    graph result;
    result.operations.reserve(topology.nodes.size());
    result.values.reserve(topology.nodes.size());
    lowering builder(result, setup);
    std::vector<value_list> produced(topology.nodes.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
        builder.begin(topology.nodes[topology.inputs[i]].id, 0, {});
        result.inputs.push_back(builder.add_input(inputs[i]));
        produced[topology.inputs[i]] = {result.inputs.back()};
    }

    std::vector<std::vector<bool>> is_graph_output(topology.nodes.size());
    for (const port& output : topology.outputs) {
        is_graph_output[output.node].resize(topology.nodes[output.node].output_count);
        is_graph_output[output.node][output.output] = true;
    }
    for (size_t i = 0; i < topology.nodes.size(); ++i) {
        const node& current = topology.nodes[i];
        if (current.declared_input) continue;
        value_list arguments;
        for (const port& source : topology.sources[i]) arguments.push_back(produced[source.node][source.output]);
        builder.begin(current.id, node_devices[i], std::move(is_graph_output[i]));
        produced[i] = with_node(current.id, [&] {
            return current.kernel ? builder.add(*current.kernel, arguments) : current.lower(builder, arguments);
        });
    }

    // The caller may keep or bind each output, so none can share its buffer with an input, a constant or another.
    std::set<value_id> taken(result.inputs.begin(), result.inputs.end());
    for (const port& output : topology.outputs) {
        builder.begin(topology.nodes[output.node].id, 0, {});
        value_id id = builder.on_device(produced[output.node][output.output]);
        if (result.values[id].data || !taken.insert(id).second) id = builder.convert(id, builder.layout_of(id));
        result.outputs.push_back(id);
    }
    return result;
}

void drop_dead_operations(graph& target) {
    std::vector<bool> needed(target.values.size());
    for (const value_id id : target.outputs) needed[id] = true;
    // An operation with no outputs is there for its effect on the host.
    const auto is_dead = [&](const operation& op) {
        return !op.outputs.empty() &&
               std::none_of(op.outputs.begin(), op.outputs.end(), [&](value_id id) { return needed[id]; });
    };
    for (auto op = target.operations.rbegin(); op != target.operations.rend(); ++op) {
        if (is_dead(*op)) continue;
        for (const value_id id : op->inputs) needed[id] = true;
    }
    std::erase_if(target.operations, is_dead);
}

} // namespace clgraft::core
