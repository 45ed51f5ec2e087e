#include "failing_layer.hpp"

#include <CL/cl_layer.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <tuple>
#include <utility>

namespace {

cl_icd_dispatch driver;
cl_icd_dispatch ours;
bool loaded = false;
std::atomic<bool> own_memory = false;
std::atomic<long> countdown = 0;
std::atomic<long> held = 0;
std::atomic<const char*> failed = "";

bool fails_now(const char* name) {
    // Polling counts as one call, so that each turn of a test numbers the calls alike.
    thread_local std::string_view previous;
    if (std::exchange(previous, name) == name && previous == "clGetEventInfo") return false;
    if (countdown.fetch_sub(1) != 1) return false;
    failed = name;
    return true;
}

/// A call that makes an object ends with a pointer to its status, and one that enqueues with a pointer to its event.
template <auto Member, class Result, class... Arguments>
void intercept(const char* name, Result (*&slot)(Arguments...)) {
    static const char* const own_name = name;
    slot = [](Arguments... arguments) -> Result {
        constexpr size_t count = sizeof...(Arguments);
        const std::tuple given(arguments...);
        if (fails_now(own_name)) {
            if constexpr (std::is_pointer_v<Result>) {
                if (cl_int* status = std::get<count - 1>(given)) *status = CL_OUT_OF_RESOURCES;
                return nullptr;
            } else {
                return CL_OUT_OF_RESOURCES;
            }
        }
        const Result result = (driver.*Member)(arguments...);
        if constexpr (std::is_same_v<Result, cl_int>) {
            if constexpr (std::is_same_v<std::tuple_element_t<count - 1, std::tuple<Arguments...>>, cl_event*>)
                held += result == CL_SUCCESS && std::get<count - 1>(given) != nullptr ? 1 : 0;
            if constexpr ((std::is_same_v<Arguments, cl_kernel*> || ...))
                held += result == CL_SUCCESS && std::get<2>(given) != nullptr ? std::get<1>(given) : 0;
        } else if constexpr (!std::is_same_v<Result, void*>) {
            held += result != nullptr ? 1 : 0;
        }
        return result;
    };
}

/// Nothing could recover from a count that stayed as it was, so these do their work even when they report a failure.
template <auto Member, long Change, class Object>
void count_references(const char* name, cl_int (*&slot)(Object)) {
    static const char* const own_name = name;
    slot = [](Object object) {
        held += Change;
        const cl_int result = (driver.*Member)(object);
        return fails_now(own_name) ? CL_OUT_OF_RESOURCES : result;
    };
}

#define INTERCEPT(name) intercept<&cl_icd_dispatch::name>(#name, ours.name)
#define COUNT(kind)                                                                                                    \
    count_references<&cl_icd_dispatch::clRetain##kind, 1>("clRetain" #kind, ours.clRetain##kind);                      \
    count_references<&cl_icd_dispatch::clRelease##kind, -1>("clRelease" #kind, ours.clRelease##kind)

void fill_table() {
    INTERCEPT(clBuildProgram);
    INTERCEPT(clCreateBuffer);
    INTERCEPT(clCreateCommandQueue);
    INTERCEPT(clCreateContext);
    INTERCEPT(clCreateKernel);
    INTERCEPT(clCreateKernelsInProgram);
    INTERCEPT(clCreateProgramWithBinary);
    INTERCEPT(clCreateProgramWithSource);
    INTERCEPT(clCreateSubBuffer);
    INTERCEPT(clEnqueueBarrierWithWaitList);
    INTERCEPT(clEnqueueFillBuffer);
    INTERCEPT(clEnqueueMapBuffer);
    INTERCEPT(clEnqueueMarkerWithWaitList);
    INTERCEPT(clEnqueueNativeKernel);
    INTERCEPT(clEnqueueNDRangeKernel);
    INTERCEPT(clEnqueueUnmapMemObject);
    INTERCEPT(clEnqueueWriteBuffer);
    INTERCEPT(clFinish);
    INTERCEPT(clFlush);
    INTERCEPT(clGetCommandQueueInfo);
    INTERCEPT(clGetContextInfo);
    INTERCEPT(clGetDeviceIDs);
    INTERCEPT(clGetDeviceInfo);
    INTERCEPT(clGetEventInfo);
    INTERCEPT(clGetEventProfilingInfo);
    INTERCEPT(clGetKernelArgInfo);
    INTERCEPT(clGetKernelInfo);
    INTERCEPT(clGetKernelWorkGroupInfo);
    INTERCEPT(clGetMemObjectInfo);
    INTERCEPT(clGetPlatformIDs);
    INTERCEPT(clGetPlatformInfo);
    INTERCEPT(clGetProgramBuildInfo);
    INTERCEPT(clGetProgramInfo);
    INTERCEPT(clSetKernelArg);
    INTERCEPT(clSetMemObjectDestructorCallback);
    INTERCEPT(clWaitForEvents);
    static const auto ask_device = ours.clGetDeviceInfo;
    ours.clGetDeviceInfo = [](cl_device_id device, cl_device_info name, size_t size, void* value, size_t* needed) {
        const cl_int result = ask_device(device, name, size, value, needed);
        if (own_memory && name == CL_DEVICE_HOST_UNIFIED_MEMORY && value != nullptr) std::memset(value, 0, size);
        return result;
    };
    COUNT(CommandQueue);
    COUNT(Context);
    COUNT(Event);
    COUNT(Kernel);
    COUNT(MemObject);
    COUNT(Program);
}

} // namespace

bool failing_layer::is_active() { return loaded; }
std::string failing_layer::failed_call() { return failed.load(); }
void failing_layer::claim_own_memory(bool claims) { own_memory = claims; }
long failing_layer::references() { return held; }

void failing_layer::fail_call(long number) {
    failed = "";
    countdown = number;
}

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* value, size_t* needed) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value != nullptr && size < sizeof version)) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, &version, sizeof version);
    if (needed != nullptr) *needed = sizeof version;
    return CL_SUCCESS;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* own_entries,
                                                  const cl_icd_dispatch** table) {
    *own_entries = std::min<cl_uint>(entries, sizeof driver / sizeof(void*));
    std::memcpy(&driver, target, *own_entries * sizeof(void*));
    ours = driver;
    fill_table();
    *table = &ours;
    loaded = true;
    return CL_SUCCESS;
}
