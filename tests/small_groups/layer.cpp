// A layer for the OpenCL loader under which every kernel's own limit on its group is $CLGRAFT_KERNEL_LIMIT, while the
// device's stays as it is.
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace {

cl_icd_dispatch limited;
decltype(limited.clGetKernelWorkGroupInfo) ask_driver;

cl_int ask_within_limit(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, size_t size, void* value,
                        size_t* needed) {
    const cl_int result = ask_driver(kernel, device, name, size, value, needed);
    const char* limit = std::getenv("CLGRAFT_KERNEL_LIMIT");
    if (result == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE && value != nullptr && limit != nullptr)
        *static_cast<size_t*>(value) = std::stoul(limit);
    return result;
}

} // namespace

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* value, size_t* needed) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (needed != nullptr) *needed = sizeof(cl_layer_api_version);
    if (size >= sizeof(cl_layer_api_version)) *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* own_entries,
                                                  const cl_icd_dispatch** table) {
    *own_entries = std::min<cl_uint>(entries, sizeof limited / sizeof(void*));
    std::memcpy(&limited, target, *own_entries * sizeof(void*));
    ask_driver = limited.clGetKernelWorkGroupInfo;
    limited.clGetKernelWorkGroupInfo = ask_within_limit;
    *table = &limited;
    return CL_SUCCESS;
}
