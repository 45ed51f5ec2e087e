// Decides what each parameter of a lone kernel gets, with which type, shape and work size.
#pragma once

#include "document.hpp"
#include "runtime/engine.hpp"

#include <clgraft/lone_kernel.hpp>

namespace clgraft::binder {

struct result {
    /// Without its topology.
    kernel_binding names;
    /// Null while an input lacks its array.
    std::shared_ptr<formats::document> graph;
};

/// See clgraft_kernel_binding_create.
result bind(core::device_slot& device, const custom_gpu_primitive& kernel, const kernel_request& request);

} // namespace clgraft::binder
