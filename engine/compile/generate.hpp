#pragma once

#include "compile/source_library.hpp"
#include "ir/graph.hpp"

#include <clgraft/engine.hpp>

namespace clgraft::core {

/// Refuses a kernel that has no source for the device's backend.
void require_source(const custom_gpu_primitive& kernel, const device_info& device);

/// Turns a group of snippets, or a kernel with a store hook, into a plain kernel call for the device; and gives every
/// kernel call its layout defines. Other operations stay as they are. See device_facts for `rough_division`.
void generate_kernel(operation& op, const graph& owner, const device_info& device, bool rough_division,
                     source_library& sources);

} // namespace clgraft::core
