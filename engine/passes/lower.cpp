#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "passes/passes.hpp"

#include <set>

namespace clgraft::core {

namespace {

using known_inputs = std::map<size_t, std::shared_ptr<const constant>>;

/// Lowers once, with the `known` inputs as constants.
class graph_lowerer {
public:
    graph_lowerer(const checked_topology& topology, const lowering_setup& setup)
        : topology_(topology), builder_(result_, setup), produced_(topology.nodes.size()) {
        result_.operations.reserve(topology.nodes.size());
        result_.values.reserve(topology.nodes.size());
    }

    /// The inputs come first, so the id of each is its index.
    void add_inputs(const std::vector<tensor_layout>& inputs, const known_inputs& known) {
        for (size_t i = 0; i < inputs.size(); ++i) {
            const node& input = topology_.nodes[topology_.inputs[i]];
            builder_.begin(input.id, 0, {});
            result_.inputs.push_back(builder_.add_input(inputs[i], input.growing_axis));
            produced_[topology_.inputs[i]] = {result_.inputs.back()};
        }
        for (const auto& [index, data] : known) {
            builder_.begin(topology_.nodes[topology_.inputs[index]].id, 0, {});
            produced_[topology_.inputs[index]] = {builder_.add(data)};
        }
    }

    void add_nodes(const std::vector<size_t>& node_devices) {
        std::vector<std::vector<bool>> is_graph_output = mark_outputs(topology_);
        for (size_t i = 0; i < topology_.nodes.size(); ++i) {
            const node& current = topology_.nodes[i];
            if (current.declared_input) continue;
            value_list arguments;
            for (const port& source : topology_.sources[i]) {
                const bool is_as_wanted =
                    current.free_layouts || asks_for_order(current, arguments.size(), produced(source));
                arguments.push_back(is_as_wanted ? produced(source) : as_declared(source));
            }
            builder_.begin(current.id, node_devices[i], std::move(is_graph_output[i]));
            try {
                produced_[i] = with_node(current.id, [&] {
                    if (const auto& advise = builder_.setup().advise)
                        builder_.prefer(advise(current, builder_, arguments));
                    return current.kernel ? builder_.add(*current.kernel, arguments)
                                          : current.lower(builder_, arguments);
                });
            } catch (const error& failure) {
                throw error(failure.code(), failure.what() + guess_behind(i), failure.node());
            }
        }
    }

    graph finish() {
        builder_.check_selections();
        value_list ids;
        for (const port& output : topology_.outputs) {
            const value_id id = as_output(output);
            builder_.begin(topology_.nodes[output.node].id, 0, {});
            ids.push_back(builder_.on_device(id));
        }
        // The caller may keep or bind each output, so none can share its buffer with an input, a constant or another.
        const std::vector<value_id> storage = viewed_values(result_);
        std::set<value_id> taken(result_.inputs.begin(), result_.inputs.end());
        for (size_t i = 0; i < ids.size(); ++i) {
            builder_.begin(topology_.nodes[topology_.outputs[i].node].id, 0, {});
            const bool is_shared =
                result_.values[storage[ids[i]]].is_on_host() || !taken.insert(storage[ids[i]]).second;
            result_.outputs.push_back(is_shared ? builder_.convert(ids[i], builder_.layout_of(ids[i])) : ids[i]);
        }
        return std::move(result_);
    }

private:
    value_id produced(const port& source) const { return produced_[source.node].at(source.output); }

    /// A wrong guess may show only where another node cannot take the shape. Empty if the node follows none.
    std::string guess_behind(size_t failed) const {
        std::vector<bool> is_behind(failed + 1);
        is_behind[failed] = true;
        for (size_t i = failed + 1; i-- > 0;) {
            if (!is_behind[i]) continue;
            for (const port& source : topology_.sources[i]) {
                is_behind[source.node] = true;
                const node& producer = topology_.nodes[source.node];
                if (!producer.kernel) continue;
                for (const kernel_argument& argument : producer.kernel->kernel_arguments) {
                    if (argument.guessed.empty() || argument.index != source.output) continue;
                    return fmt::format(". It follows the node \"{}\", whose output is taken to be {}: {}", producer.id,
                                       to_string(builder_.layout_of(produced(source))), argument.guessed);
                }
            }
        }
        return {};
    }

    /// Whether the node is a kernel that wants this input in the very order that it has.
    bool asks_for_order(const node& reader, size_t input, value_id id) const {
        const tensor_layout& given = result_.values[id].layout;
        return reader.kernel && input < reader.kernel->input_layouts.size() && given.padding.empty() &&
               reader.kernel->input_layouts[input].order == given.order;
    }

    value_id as_output(const port& source) {
        const node& producer = topology_.nodes[source.node];
        const auto order = producer.output_orders.find(source.output);
        if (order == producer.output_orders.end()) return as_declared(source);
        builder_.begin(producer.id, result_.values[produced(source)].device, {});
        return builder_.arrange(produced(source), order->second);
    }

    /// The value as users must see it. The copy, if it takes one, is its producer's work.
    value_id as_declared(const port& source) {
        const value_id id = produced(source);
        const node& producer = topology_.nodes[source.node];
        if (!producer.free_layouts || result_.values[id].layout.is_dense()) return id;
        builder_.begin(producer.id, result_.values[id].device, {});
        return builder_.arrange(id);
    }

    const checked_topology& topology_;
    graph result_;
    lowering builder_;
    std::vector<value_list> produced_;
};

} // namespace

graph lower(const checked_topology& topology, const input_reader& read_input, const std::vector<size_t>& node_devices,
            const lowering_setup& setup) {
    std::vector<tensor_layout> inputs;
    for (const size_t index : topology.inputs)
        inputs.push_back(resolve_layout(topology.nodes[index].declared_input.value(), {&setup.dimensions}));
    for (known_inputs known;;) {
        try {
            graph_lowerer lowerer(topology, setup);
            lowerer.add_inputs(inputs, known);
            lowerer.add_nodes(node_devices);
            return lowerer.finish();
        } catch (const values_needed& needed) {
            for (const value_id index : needed.inputs)
                known[index] = make_constant(inputs[index].value(), read_input(index));
        }
    }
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
