// The passes from a checked topology to a graph that is ready to compile, in the order that they run.
#pragma once

#include "passes/validate.hpp"

namespace clgraft::core {

/// Infers every layout and turns every node into operations. `node_devices` indexes the setup's devices.
graph lower(const checked_topology& topology, const std::vector<layout>& inputs,
            const std::vector<size_t>& node_devices, const lowering_setup& setup);

void drop_dead_operations(graph& target);

/// Marks what can run once: operations on constants alone, unless they are host operators, have parameters that can
/// change, or give an output of the graph.
void mark_folded_operations(graph& target);

/// Merges a group of snippets into the one that alone consumes it, and then into the kernel whose store hook feeds it.
void fuse(graph& target);

} // namespace clgraft::core
