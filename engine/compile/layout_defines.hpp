#pragma once

#include "compile/source_library.hpp"
#include "ir/graph.hpp"

#include <span>

namespace clgraft::core {

/// Takes OpenCL C's name of a scalar type.
std::string spelled_for(backend kind, std::string_view type);

/// The layout and work-size defines that the source or the descriptor's own defines can use, by name or by pasting
/// tokens. The others are left out, so that a change of shape compiles nothing unless the kernel can see it.
std::vector<define> used_layout_defines(const kernel_call& call, std::span<const tensor_layout> inputs,
                                        const expanded_source& source, backend kind);

} // namespace clgraft::core
