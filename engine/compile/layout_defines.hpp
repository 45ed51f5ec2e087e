#pragma once

#include "compile/source_library.hpp"

#include <span>

namespace clgraft::core {

/// The layout and work-size defines that the source or the descriptor's own defines can use, by name or by pasting
/// tokens. The others are left out, so that a change of shape compiles nothing unless the kernel can see it.
std::vector<define> used_layout_defines(const custom_gpu_primitive& kernel, std::span<const layout> inputs,
                                        const expanded_source& source, backend kind);

} // namespace clgraft::core
