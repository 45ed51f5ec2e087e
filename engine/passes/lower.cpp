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
        result_.choices.reserve(topology.nodes.size());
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
            produced_[topology_.inputs[index]] = {builder_.add_input_values(index, data)};
        }
    }

    void add_nodes(const std::vector<size_t>& node_devices) {
        std::vector<std::vector<bool>> is_graph_output = mark_outputs(topology_);
        for (size_t i = 0; i < topology_.nodes.size(); ++i) {
            const node& current = topology_.nodes[i];
            if (current.declared_input) continue;
            if (is_left_out(i)) {
                produced_[i].assign(current.output_count, absent_value);
                has_left_out_ = true;
                continue;
            }
            cut_if_shortened(i, topology_.sources[i]);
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
            } catch (const cut_needed& needed) {
                cut(needed.problem, i, topology_.sources[i]);
            }
        }
    }

    graph finish() {
        if (!topology_.is_segment && !has_left_out_) builder_.check_selections();
        if (!topology_.hands_on) cut_if_shortened(topology_.nodes.size(), topology_.outputs);
        std::vector<port> ports = topology_.outputs;
        value_list ids;
        for (size_t i = 0; i < topology_.outputs.size(); ++i) {
            ids.push_back(as_output(ports[i]));
            if (produced(ports[i]) == absent_value) result_.dependence.absent_outputs.insert(i);
        }
        for (size_t i = 0; i < topology_.outputs.size(); ++i) {
            const std::optional<shortening>& shortened = result_.values[ids[i]].shortened;
            if (!shortened) continue;
            result_.dependence.shortened_outputs[i] = {shortened->axis, ids.size()};
            ids.push_back(shortened->length);
            ports.push_back(topology_.outputs[i]);
        }
        for (size_t i = 0; i < ids.size(); ++i) {
            builder_.begin(topology_.nodes[ports[i].node].id, 0, {});
            ids[i] = builder_.on_device(ids[i]);
        }
        // The caller may keep or bind each output, so none can share its buffer with an input, a constant or another.
        const std::vector<value_id> storage = viewed_values(result_);
        std::set<value_id> taken(result_.inputs.begin(), result_.inputs.end());
        for (size_t i = 0; i < ids.size(); ++i) {
            builder_.begin(topology_.nodes[ports[i].node].id, 0, {});
            const bool is_shared =
                result_.values[storage[ids[i]]].is_on_host() || !taken.insert(storage[ids[i]]).second;
            result_.outputs.push_back(is_shared ? builder_.convert(ids[i], builder_.layout_of(ids[i])) : ids[i]);
        }
        if (result_.trace && result_.trace->is_empty()) result_.trace.reset();
        return std::move(result_);
    }

private:
    value_id produced(const port& source) const { return produced_[source.node].at(source.output); }

    /// A segment has a node that does nothing for each absent tensor that it is handed.
    bool is_left_out(size_t index) const {
        const node& item = topology_.nodes[index];
        const auto is_absent = [&](const port& source) { return produced(source) == absent_value; };
        return (!item.kernel && !item.lower) ||
               (!item.takes_absent && std::ranges::any_of(topology_.sources[index], is_absent));
    }

    bool is_shortened(const port& source) const {
        return produced(source) != absent_value && result_.values[produced(source)].shortened;
    }

    [[noreturn]] void cut(const error& problem, size_t index, const std::vector<port>& sources) const {
        cut_needed needed{problem, index};
        for (size_t i = 0; i < sources.size(); ++i) {
            if (produced(sources[i]) == absent_value) continue;
            const value& read = result_.values[produced(sources[i])];
            if (read.shortened || (!read.is_on_host() && read.layout.count().sample() <= max_specialising_count))
                needed.inputs.push_back(i);
        }
        throw needed;
    }

    void cut_if_shortened(size_t index, const std::vector<port>& sources) const {
        if (std::ranges::any_of(sources, [&](const port& source) { return is_shortened(source); }))
            cut({status::internal_error, "a segment reads a tensor before its length is known"}, index, sources);
    }

    /// A wrong guess may show only where another node cannot take the shape. Empty if the node follows none.
    std::string guess_behind(size_t failed) const {
        std::vector<bool> is_behind(failed + 1);
        is_behind[failed] = true;
        for (size_t i = failed + 1; i-- > 0;) {
            if (!is_behind[i]) continue;
            for (const port& source : topology_.sources[i]) {
                is_behind[source.node] = true;
                const node& producer = topology_.nodes[source.node];
                if (!producer.kernel || produced(source) == absent_value) continue;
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
        if (produced(source) == absent_value) {
            builder_.begin(producer.id, 0, {});
            return builder_.add_input({data_type::u8, {0}});
        }
        if (is_shortened(source)) return produced(source);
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
    bool has_left_out_ = false;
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

} // namespace clgraft::core
