#pragma once

#include "backends/devices.hpp"
#include <optional>

namespace clgraft::driver::cuda {

/// Loads the driver and NVRTC. Empty where there is no driver.
std::vector<device_entry> list_devices();

/// For a spec such as "sm_90": a device that compiles and plans for that architecture. It needs NVRTC, and no driver.
std::optional<device_entry> planning_target(const std::string& spec);

/// Why there is no device, and what to do about it.
std::string explain_absence();

} // namespace clgraft::driver::cuda
