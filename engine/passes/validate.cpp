#include "passes/validate.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/text.hpp"
#include "passes/check_descriptor.hpp"

#include <set>
#include <unordered_map>

namespace clgraft::core {
namespace {

using port_index = std::unordered_map<std::string, port>;
using source_lists = std::vector<std::vector<port>>;

port_index index_ports(const std::vector<node>& nodes) {
    port_index ports(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (size_t output = 0; output < std::max<size_t>(nodes[i].output_count, 1); ++output) {
            const auto [entry, is_new] = ports.try_emplace(output_name(nodes[i].id, output), port{i, output});
            if (is_new) continue;
            with_node(nodes[i].id, [&, &other = *entry] {
                refuse("the name \"{}\" is both its output {} and output {} of \"{}\"", other.first, output,
                       other.second.output, nodes[other.second.node].id);
            });
        }
    }
    return ports;
}

port find_port(const port_index& ports, const std::vector<node>& nodes, const std::string& name, std::string_view use) {
    const auto existing = [&](port found) {
        if (nodes[found.node].output_count == 0)
            fail(status::attribute_not_set, "{} is \"{}\", whose output_layouts is not set", use, name);
        return found;
    };
    if (const auto found = ports.find(name); found != ports.end()) return existing(found->second);
    const size_t colon = name.rfind(':');
    if (const auto owner = ports.find(name.substr(0, colon)); owner != ports.end() && owner->second.output == 0) {
        if (name.substr(colon) == ":0") return existing(owner->second);
        refuse("{} is \"{}\", but \"{}\" has {} outputs", use, name, owner->first,
               nodes[owner->second.node].output_count);
    }
    refuse("{} is \"{}\", which is no node's id; the ids are: {}", use, name,
           quoted_list(nodes, [](const node& item) { return item.id; }));
}

/// Depth first and without recursion, since a chain may be as long as the graph.
std::vector<size_t> sort_topologically(const std::vector<node>& nodes, const source_lists& sources) {
    enum class state { unseen, open, done };
    std::vector<state> states(nodes.size());
    std::vector<size_t> order;
    std::vector<std::pair<size_t, size_t>> path;
    const auto enter = [&](size_t index) {
        if (states[index] == state::open) {
            std::vector<std::string> cycle{nodes[index].id};
            for (auto step = path.rbegin(); step->first != index; ++step) cycle.push_back(nodes[step->first].id);
            with_node(cycle.front(),
                      [&] { refuse("it is in a cycle, each feeding the next: {}", quoted_list(cycle)); });
        }
        if (states[index] == state::done) return;
        states[index] = state::open;
        path.emplace_back(index, 0);
    };
    for (size_t root = 0; root < nodes.size(); ++root) {
        for (enter(root); !path.empty();) {
            const size_t current = path.back().first;
            if (path.back().second < sources[current].size()) {
                enter(sources[current][path.back().second++].node);
            } else {
                states[current] = state::done;
                order.push_back(current);
                path.pop_back();
            }
        }
    }
    return order;
}

std::vector<std::string> unconsumed_outputs(const std::vector<node>& nodes, const source_lists& sources) {
    // By node, where its outputs start among those of all.
    std::vector<size_t> starts{0};
    for (const node& item : nodes) starts.push_back(starts.back() + item.output_count);
    std::vector<bool> consumed(starts.back());
    for (const std::vector<port>& list : sources) {
        for (const port& source : list) consumed[starts[source.node] + source.output] = true;
    }
    std::vector<std::string> names;
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (size_t output = 0; output < nodes[i].output_count; ++output) {
            if (!consumed[starts[i] + output]) names.push_back(output_name(nodes[i].id, output));
        }
    }
    return names;
}

void check_nodes(std::vector<node>& nodes, const graph_defaults& defaults) {
    named_sizes dimensions;
    for (const node& item : nodes) {
        if (!item.declared_input) continue;
        for (const expr& size : item.declared_input->shape) {
            if (const auto name = dimension_name(size)) dimensions[*name] = 0;
        }
    }
    std::set<const custom_gpu_primitive*> checked;
    for (node& item : nodes) {
        with_node(item.id, [&] {
            if (item.kernel && checked.insert(item.kernel.get()).second) check_descriptor(*item.kernel, dimensions);
            if (!item.declared_input) return;
            layout& declared = *item.declared_input;
            if (declared.data_type == data_type::unset) declared.data_type = defaults.io_data_type;
            layout smallest = declared;
            for (expr& size : smallest.shape) {
                check_expression(size, {&dimensions});
                if (!size.is_number()) size = 1;
            }
            fixed_layout(smallest);
        });
    }
}

} // namespace

std::optional<std::string> dimension_name(const expr& size) {
    const std::string_view text = trimmed(size.text());
    return is_identifier(text) ? std::optional(std::string(text)) : std::nullopt;
}

checked_topology validate(std::vector<node> nodes, std::vector<std::string> outputs, const graph_defaults& defaults) {
    if (nodes.empty()) refuse("the topology has no nodes");
    const port_index ports = index_ports(nodes);
    source_lists sources(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
        with_node(nodes[i].id, [&] {
            for (const std::string& name : nodes[i].input) {
                sources[i].push_back(find_port(ports, nodes, name, fmt::format("input {}", sources[i].size())));
            }
        });
    }
    const std::vector<size_t> order = sort_topologically(nodes, sources);
    check_nodes(nodes, defaults);

    std::vector<size_t> position(nodes.size());
    for (size_t i = 0; i < order.size(); ++i) position[order[i]] = i;
    checked_topology result;
    result.defaults = defaults;
    result.output_names = outputs.empty() ? unconsumed_outputs(nodes, sources) : std::move(outputs);
    std::set<std::string> listed;
    for (const std::string& name : result.output_names) {
        if (!listed.insert(name).second) refuse("the output \"{}\" is listed twice", name);
        const port found = find_port(ports, nodes, name, "an output");
        result.outputs.push_back({position[found.node], found.output});
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (nodes[i].declared_input) result.inputs.push_back(position[i]);
    }
    for (std::vector<port>& list : sources) {
        for (port& source : list) source.node = position[source.node];
    }
    // Sorted in place, since a second array of nodes would be as large as the first.
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (size_t target = position[i]; target != i; target = position[i]) {
            std::swap(nodes[i], nodes[target]);
            std::swap(sources[i], sources[target]);
            std::swap(position[i], position[target]);
        }
    }
    result.nodes = std::move(nodes);
    result.sources = std::move(sources);
    return result;
}

std::vector<std::vector<bool>> mark_outputs(const checked_topology& topology) {
    std::vector<std::vector<bool>> marks(topology.nodes.size());
    for (const port& output : topology.outputs) {
        marks[output.node].resize(topology.nodes[output.node].output_count);
        marks[output.node][output.output] = true;
    }
    return marks;
}

void check_input(const layout& declared, const layout& given) {
    layout expected = declared;
    for (size_t axis = 0; axis < expected.rank(); ++axis) {
        if (!expected.shape[axis].is_number()) expected.shape[axis] = axis < given.rank() ? given.shape[axis] : 1;
    }
    if (fixed_layout(expected) != given) refuse("expected {}, got {}", to_string(declared), to_string(given));
}

named_sizes bind_dimensions(const checked_topology& topology, const std::vector<layout>& inputs) {
    named_sizes dimensions;
    std::map<std::string, std::string> bound_by;
    const auto for_each_input = [&](auto action) {
        for (size_t i = 0; i < inputs.size(); ++i) {
            const node& input = topology.nodes[topology.inputs[i]];
            with_node(input.id, [&] { action(input.id, *input.declared_input, inputs[i]); });
        }
    };
    for_each_input([&](const std::string& id, const layout& declared, const layout& given) {
        for (size_t axis = 0; axis < declared.rank(); ++axis) {
            const auto name = dimension_name(declared.shape[axis]);
            if (!name) continue;
            const int64_t size = dimensions.try_emplace(*name, given.shape[axis].value()).first->second.value();
            const std::string& origin = bound_by.try_emplace(*name, id).first->second;
            if (size != given.shape[axis].value()) {
                refuse("expected {} with {} = {}, as in \"{}\", got {}", to_string(declared), *name, size, origin,
                       to_string(given));
            }
        }
    });
    for_each_input([&](const std::string& /*id*/, const layout& declared, const layout& given) {
        // Numbers and names have been compared.
        if (std::ranges::all_of(declared.shape,
                                [](const expr& size) { return size.is_number() || dimension_name(size); }))
            return;
        if (const layout expected = resolve_layout(declared, {&dimensions}).value(); expected != given) {
            refuse("expected {}, which is {}, got {}", to_string(declared), to_string(expected), to_string(given));
        }
    });
    return dimensions;
}

} // namespace clgraft::core
