// The passes from a checked topology to a graph that is ready to compile, in the order that they run.
#pragma once

#include "passes/validate.hpp"

namespace clgraft::core {

/// Gives the elements of a graph input, by its index: dense and in logical order.
using input_reader = std::function<blob(size_t index)>;

/// Infers every layout and turns every node into operations. `node_devices` indexes the setup's devices. It reads only
/// the inputs whose values a node needs, each once.
graph lower(const checked_topology& topology, const input_reader& read_input, const std::vector<size_t>& node_devices,
            const lowering_setup& setup);

void drop_dead_operations(graph& target);

/// Marks what can run once: operations on constants alone, unless they are host operators, have parameters or sizes
/// that can change, or give an output of the graph.
void mark_folded_operations(graph& target);

/// Merges a group of snippets into the one that alone consumes it, and then into the kernel whose store hook feeds it.
void fuse(graph& target);

/// For each value, the one whose buffer it views; itself if it is no view.
std::vector<value_id> viewed_values(const graph& target);

/// Drops the views, and lets one value stand for all that share a buffer. Operations then see the right bytes under
/// another layout, so this follows the generation of their source.
void resolve_views(graph& target);

/// Where an output starts from an input that nothing else reads, lets one value stand for both, so that nothing is
/// copied. Two operations then write that value in turn. This follows resolve_views.
void share_buffers(graph& target);

} // namespace clgraft::core
