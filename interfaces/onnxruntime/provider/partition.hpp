#pragma once

#include "graph.hpp"

namespace clgraft::ort {

using node_group = std::vector<size_t>;

/// Gathers the nodes that have no problem and no provider into as few groups as can be, with no cycle among the groups
/// and the other nodes. Unless `keeps_scraps` is set or all nodes can be taken, nodes that are not worth the copies
/// get that as their problem.
std::vector<node_group> partition(graph& target, bool keeps_scraps);

} // namespace clgraft::ort
