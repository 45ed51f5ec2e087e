#pragma once

#include "compile/source_library.hpp"
#include "ir/graph.hpp"

namespace clgraft::core {

/// For an operation that has been through generate_kernel: makes its descriptor one that a user could have written, and
/// that needs no file. It has a string for each line of the backend's source, and names all of its parameters.
void make_standalone(operation& op, const graph& owner, backend kind, source_library& sources);

} // namespace clgraft::core
