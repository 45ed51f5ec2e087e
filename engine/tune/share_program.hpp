#pragma once

#include "compile/source_library.hpp"
#include "ir/graph.hpp"

namespace clgraft::core {

/// Renames the file-scope names of a user's OpenCL kernel, so that it can share a program with other forms of itself.
/// This is a guess from the text: the result may fail to build where the original does not.
void make_shareable(kernel_call& call, source_library& sources);

} // namespace clgraft::core
