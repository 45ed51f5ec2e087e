#pragma once

#include "document.hpp"

namespace clgraft::formats {

/// A topology that does what the graph does. The graph's kernels are standalone, and it has no groups of snippets.
/// `devices` has a spec for each of its devices.
document lowered_topology(const core::graph& source, const std::vector<std::string>& output_names,
                          const std::vector<std::string>& devices);

} // namespace clgraft::formats
