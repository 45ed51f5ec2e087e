#pragma once

#include "backends/backend.hpp"

#include <functional>

namespace clgraft::driver {

/// A device that has been found, but not opened.
struct device_entry {
    device_facts facts;
    /// Why it cannot be used; empty if it can.
    std::string problem;
    std::function<std::shared_ptr<device>()> open;
};

/// The OpenCL devices, then the CUDA ones. Throws no_device, with the likely causes, where there is none.
std::vector<device_entry> list_devices();

/// The device that a spec selects; clgraft_engine_config gives the forms. Throws no_device if none does, or if it
/// cannot be used. Where several match, one that can be used is preferred.
device_entry find_device(const std::string& spec);

/// Opens the device that a spec selects, in the caller's OpenCL context or that of the caller's queue if one is given.
std::shared_ptr<device> open_device(const std::string& spec, void* native_context, void* native_queue);

} // namespace clgraft::driver
