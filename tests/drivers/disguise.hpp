#pragma once

#include "disguising_layer.hpp"
#include "support.hpp"

namespace test {

using disguising_layer::as_gpu;

/// Whether the loader uses the layer, and the only devices are PoCL's two. If not, the test is marked as skipped.
inline bool can_disguise() {
    const std::vector<clgraft::device_info> devices = clgraft::list_devices();
    const auto is_pocl = [](const clgraft::device_info& item) {
        return item.backend != clgraft::backend::opencl || item.platform == "Portable Computing Language";
    };
    if (disguising_layer::current().is_active && devices.size() >= 2 &&
        std::all_of(devices.begin(), devices.end(), is_pocl))
        return true;
    skip("it needs an OpenCL loader that takes layers, and PoCL as the only driver");
    return false;
}

} // namespace test
