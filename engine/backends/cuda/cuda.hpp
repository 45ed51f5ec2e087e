#pragma once

#include "backends/devices.hpp"

namespace clgraft::driver::cuda {

/// Loads the driver and NVRTC. Empty where there is no driver.
std::vector<device_entry> list_devices();

/// Why there is no device, and what to do about it.
std::string explain_absence();

} // namespace clgraft::driver::cuda
