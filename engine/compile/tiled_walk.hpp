#pragma once

#include "compile/snippet_writer.hpp"

#include <clgraft/engine.hpp>

namespace clgraft::core {

/// The kernel for a group that has an input whose rows run across the output's; nothing for any other group. It goes
/// tile by tile, and turns such inputs in fast memory, so that every tensor is accessed along its own rows. Sets the
/// work sizes.
std::optional<std::string> write_tiled(snippet_writer& writer, const device_info& device, kernel_call& call);

} // namespace clgraft::core
