#pragma once

#include "ir/lowering.hpp"

namespace clgraft::core {

/// One output of one node.
struct port {
    size_t node = 0;
    size_t output = 0;

    auto operator<=>(const port&) const = default; // NOLINT(modernize-use-nullptr): it mistakes the implicit 0
};

/// A topology whose structure is sound. It holds for any input shapes.
struct checked_topology {
    /// Producers come before their consumers; otherwise the order is the user's.
    std::vector<node> nodes;
    /// For each node, where its inputs come from.
    std::vector<std::vector<port>> sources;
    /// The nodes that are inputs of the graph, in the user's order. Their layouts have a type.
    std::vector<size_t> inputs;
    std::vector<std::string> output_names;
    std::vector<port> outputs;
    graph_defaults defaults;
    /// It is a part of another topology. All but the last hand their outputs on to later ones.
    bool is_segment = false;
    bool hands_on = false;
};

/// The name, if an input's size is one and nothing else.
std::optional<std::string> dimension_name(const expr& size);

/// Refuses unknown or clashing ids, cycles, and whatever is wrong with a kernel's descriptor at every shape.
checked_topology validate(std::vector<node> nodes, std::vector<std::string> outputs, const graph_defaults& defaults);

/// For each node, which of its outputs are the graph's. The list is empty where none is.
std::vector<std::vector<bool>> mark_outputs(const checked_topology& topology);

/// Refuses a layout that the declared one cannot become, whatever the sizes of its named dimensions.
void check_input(const layout& declared, const layout& given);

/// The sizes of the named dimensions. Refuses inputs that disagree on them. Each has passed check_input.
named_sizes bind_dimensions(const checked_topology& topology, const std::vector<layout>& inputs);

} // namespace clgraft::core
