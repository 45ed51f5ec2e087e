#pragma once

#include "backends/devices.hpp"

namespace clgraft::driver::opencl {

std::vector<device_entry> list_devices();

/// The devices of the caller's context, or the one of the caller's queue. They open in that context.
std::vector<device_entry> context_devices(void* native_context, void* native_queue);

/// Why there may be no device, and what to do about it.
std::string explain_absence();

} // namespace clgraft::driver::opencl
