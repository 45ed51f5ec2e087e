// The parts of the CUDA driver API and of NVRTC that clgraft calls. They are declared here and looked up at run time,
// so that clgraft builds without the toolkit and starts without the driver. A test compares them with NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// Each row is a member's name, the versioned symbol and its parameters. Handles are void*, enumerations int.
#define CLGRAFT_CUDA_DRIVER_FUNCTIONS(ROW)                                                                             \
    ROW(init, cuInit, unsigned)                                                                                        \
    ROW(driver_version, cuDriverGetVersion, int*)                                                                      \
    ROW(error_name, cuGetErrorName, int, const char**)                                                                 \
    ROW(device_count, cuDeviceGetCount, int*)                                                                          \
    ROW(device_get, cuDeviceGet, int*, int)                                                                            \
    ROW(device_name, cuDeviceGetName, char*, int, int)                                                                 \
    ROW(device_memory, cuDeviceTotalMem_v2, size_t*, int)                                                              \
    ROW(device_attribute, cuDeviceGetAttribute, int*, int, int)                                                        \
    ROW(context_retain, cuDevicePrimaryCtxRetain, void**, int)                                                         \
    ROW(context_release, cuDevicePrimaryCtxRelease_v2, int)                                                            \
    ROW(context_push, cuCtxPushCurrent_v2, void*)                                                                      \
    ROW(context_pop, cuCtxPopCurrent_v2, void**)                                                                       \
    ROW(memory_allocate, cuMemAlloc_v2, address*, size_t)                                                              \
    ROW(memory_free, cuMemFree_v2, address)                                                                            \
    ROW(pointer_attribute, cuPointerGetAttribute, void*, int, address)                                                 \
    ROW(copy_to_device, cuMemcpyHtoDAsync_v2, address, const void*, size_t, void*)                                     \
    ROW(copy_to_host, cuMemcpyDtoHAsync_v2, void*, address, size_t, void*)                                             \
    ROW(copy_on_device, cuMemcpyDtoDAsync_v2, address, address, size_t, void*)                                         \
    ROW(fill_8, cuMemsetD8Async, address, unsigned char, size_t, void*)                                                \
    ROW(fill_16, cuMemsetD16Async, address, unsigned short, size_t, void*)                                             \
    ROW(fill_32, cuMemsetD32Async, address, unsigned, size_t, void*)                                                   \
    ROW(fill_32_rows, cuMemsetD2D32Async, address, size_t, unsigned, size_t, size_t, void*)                            \
    ROW(stream_create, cuStreamCreate, void**, unsigned)                                                               \
    ROW(stream_destroy, cuStreamDestroy_v2, void*)                                                                     \
    ROW(stream_context, cuStreamGetCtx, void*, void**)                                                                 \
    ROW(stream_wait, cuStreamWaitEvent, void*, void*, unsigned)                                                        \
    ROW(stream_finish, cuStreamSynchronize, void*)                                                                     \
    ROW(event_create, cuEventCreate, void**, unsigned)                                                                 \
    ROW(event_destroy, cuEventDestroy_v2, void*)                                                                       \
    ROW(event_record, cuEventRecord, void*, void*)                                                                     \
    ROW(event_query, cuEventQuery, void*)                                                                              \
    ROW(event_wait, cuEventSynchronize, void*)                                                                         \
    ROW(event_elapsed, cuEventElapsedTime, float*, void*, void*)                                                       \
    ROW(module_load, cuModuleLoadData, void**, const void*)                                                            \
    ROW(module_unload, cuModuleUnload, void*)                                                                          \
    ROW(module_function, cuModuleGetFunction, void**, void*, const char*)                                              \
    ROW(function_attribute, cuFuncGetAttribute, int*, int, void*)                                                      \
    ROW(function_set_attribute, cuFuncSetAttribute, void*, int, int)                                                   \
    ROW(launch, cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,    \
        void**, void**)

#define CLGRAFT_NVRTC_FUNCTIONS(ROW)                                                                                   \
    ROW(version, nvrtcVersion, int*, int*)                                                                             \
    ROW(architecture_count, nvrtcGetNumSupportedArchs, int*)                                                           \
    ROW(architectures, nvrtcGetSupportedArchs, int*)                                                                   \
    ROW(create, nvrtcCreateProgram, void**, const char*, const char*, int, const char* const*, const char* const*)     \
    ROW(destroy, nvrtcDestroyProgram, void**)                                                                          \
    ROW(add_name, nvrtcAddNameExpression, void*, const char*)                                                          \
    ROW(compile, nvrtcCompileProgram, void*, int, const char* const*)                                                  \
    ROW(lowered_name, nvrtcGetLoweredName, void*, const char*, const char**)                                           \
    ROW(log_size, nvrtcGetProgramLogSize, void*, size_t*)                                                              \
    ROW(log, nvrtcGetProgramLog, void*, char*)                                                                         \
    ROW(ptx_size, nvrtcGetPTXSize, void*, size_t*)                                                                     \
    ROW(ptx, nvrtcGetPTX, void*, char*)                                                                                \
    ROW(cubin_size, nvrtcGetCUBINSize, void*, size_t*)                                                                 \
    ROW(cubin, nvrtcGetCUBIN, void*, char*)

// Each row is a constant's name, NVIDIA's name for it and its value.
#define CLGRAFT_CUDA_CONSTANTS(ROW)                                                                                    \
    ROW(error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                              \
    ROW(error_not_ready, CUDA_ERROR_NOT_READY, 600)                                                                    \
    ROW(error_invalid_option, NVRTC_ERROR_INVALID_OPTION, 5)                                                           \
    ROW(device_max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                              \
    ROW(device_max_block_x, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                                    \
    ROW(device_max_grid_x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                      \
    ROW(device_constant_bytes, CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 9)                                           \
    ROW(device_multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                          \
    ROW(device_capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                     \
    ROW(device_capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                     \
    ROW(device_most_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                           \
    ROW(function_max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                              \
    ROW(function_static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                          \
    ROW(function_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                             \
    ROW(pointer_memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                      \
    ROW(pointer_is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                        \
    ROW(pointer_device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                        \
    ROW(pointer_range_start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                                                \
    ROW(pointer_range_bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                                      \
    ROW(memory_type_device, CU_MEMORYTYPE_DEVICE, 2)                                                                   \
    ROW(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1)                                                                \
    ROW(event_untimed, CU_EVENT_DISABLE_TIMING, 2)

namespace clgraft::driver::cuda {

/// CUdeviceptr.
using address = unsigned long long;

#define CLGRAFT_CONSTANT(name, official, value) inline constexpr int name = value;
CLGRAFT_CUDA_CONSTANTS(CLGRAFT_CONSTANT)
#undef CLGRAFT_CONSTANT

/// CU_STREAM_PER_THREAD.
inline constexpr uintptr_t per_thread_stream = 2;

/// Throws the error that fits a failed call.
[[noreturn]] void throw_failure(int code, const char* symbol);

template <class... Parameters>
struct function {
    const char* symbol = nullptr;
    /// Returns the status, where zero is success.
    int (*unchecked)(Parameters...) = nullptr;

    void operator()(Parameters... arguments) const {
        if (const int code = unchecked(arguments...); code != 0) throw_failure(code, symbol);
    }
};

#define CLGRAFT_MEMBER(name, symbol, ...) function<__VA_ARGS__> name{#symbol};
struct driver_api {
    CLGRAFT_CUDA_DRIVER_FUNCTIONS(CLGRAFT_MEMBER)
    /// 12040 for CUDA 12.4.
    int release = 0;
    /// Why the functions cannot be used; empty if they can.
    std::string problem;
};

struct nvrtc_api {
    CLGRAFT_NVRTC_FUNCTIONS(CLGRAFT_MEMBER)
    int release = 0;
    /// The newest architecture that it has and the device can run.
    int target = 0;
    std::string problem;
};
#undef CLGRAFT_MEMBER

/// The first call of each loads its library, which then stays loaded.
const driver_api& cu();
/// The newest NVRTC that can compile for this architecture, which is 90 for sm_90.
const nvrtc_api& nvrtc(int architecture);

} // namespace clgraft::driver::cuda
