// The recording driver's devices, contexts and memory.
#include "state.hpp"

#include <cstring>
#include <iostream>
#include <utility>

namespace recording {
namespace {

thread_local std::vector<CUcontext> context_stack;

constexpr size_t memory_bytes = size_t{8} << 30U;
/// Also the alignment of an allocation.
constexpr size_t guard_bytes = 256;
constexpr char poison = '\xfb';

auto allocation_at(CUdeviceptr pointer) {
    auto& all = state().allocations;
    auto after = all.upper_bound(pointer);
    if (after == all.begin()) return all.end();
    --after;
    return pointer - after->first < after->second.bytes ? after : all.end();
}

char* checked_range(CUdeviceptr start, size_t bytes) {
    const auto found = allocation_at(start);
    require(found != state().allocations.end() && start - found->first + bytes <= found->second.bytes,
            "the range is not inside one allocation");
    return reinterpret_cast<char*>(start);
}

template <class Word>
void fill(CUdeviceptr start, size_t pitch, Word value, size_t width, size_t height, CUstream stream) {
    require(start % sizeof value == 0 && pitch % sizeof value == 0, "the fill is not aligned");
    char* first = checked_range(start, (height - 1) * pitch + width * sizeof value);
    queue_of(stream)->add([=] {
        for (size_t row = 0; row < height; ++row)
            std::fill_n(reinterpret_cast<Word*>(first + row * pitch), width, value);
    });
}

} // namespace

driver_state& state() {
    static auto* const instance = new driver_state;
    return *instance;
}

void require(bool condition, const std::string& rule) {
    if (!condition) throw std::runtime_error(rule);
}

CUcontext current() {
    require(!context_stack.empty(), "no context is current");
    require(context_stack.back()->holds > 0, "the context has been released");
    return context_stack.back();
}

CUresult entry(const char* function, const std::function<void()>& body) {
    const std::lock_guard lock(state().mutex);
    const std::string name(function, std::strcspn(function, "_"));
    state().recent.calls.push_back(name);
    if (const auto planned = state().failures.extract(name)) return static_cast<CUresult>(planned.mapped());
    try {
        body();
        return CUDA_SUCCESS;
    } catch (CUresult answer) {
        return answer;
    } catch (const std::exception& fault) {
        std::cerr << "recording driver: " << state().recent.faults.emplace_back(name + ": " + fault.what()) << '\n';
        return CUDA_ERROR_INVALID_VALUE;
    }
}

history take() {
    const std::lock_guard lock(state().mutex);
    return std::exchange(state().recent, {});
}

size_t live_objects() {
    const std::lock_guard lock(state().mutex);
    return state().resources.size() + state().allocations.size() + state().contexts[0].holds +
           state().contexts[1].holds;
}

void fail_next(const std::string& function, int code) {
    const std::lock_guard lock(state().mutex);
    state().failures[function] = code;
}

void note_compilation(compilation done) {
    const std::lock_guard lock(state().mutex);
    state().recent.compilations.push_back(std::move(done));
}

} // namespace recording

using namespace recording;

CUresult cuInit(unsigned /*flags*/) {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return visible != nullptr && *visible == '\0' ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

// NVRTC asks the driver for its cache of compiled code.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDriverGetVersion(int* version) {
    return entry(__func__, [&] { *version = CUDA_VERSION; });
}
CUresult cuDeviceGetCount(int* count) {
    return entry(__func__, [&] { *count = 2; });
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    return entry(__func__, [&] { *device = ordinal; });
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
    return entry(__func__, [&] { *bytes = memory_bytes; });
}

CUresult cuGetErrorName(CUresult code, const char** name) {
    static const std::map<CUresult, const char*> names{{CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                       {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
                                                       {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
    *name = names.contains(code) ? names.at(code) : nullptr;
    return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    return entry(__func__, [&] { std::strncpy(name, device == 0 ? "Recording GPU" : "Future GPU", length); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    const char* chosen = std::getenv("RECORDING_ARCHITECTURE");
    const auto architecture = static_cast<unsigned>(chosen != nullptr ? std::stoi(chosen) : 90);
    const std::map<CUdevice_attribute, unsigned> values{
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, max_block[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, max_block[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, max_block[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, max_grid[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, max_grid[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, max_grid[2]},
        {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 65536},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device == 0 ? architecture / 10 : 99},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture % 10},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, most_shared_bytes}};
    return entry(__func__, [&] { *value = static_cast<int>(values.at(attribute)); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    return entry(__func__, [&] {
        *context = &state().contexts.at(device);
        ++(*context)->holds;
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return entry(__func__, [&] { require(state().contexts.at(device).holds-- > 0, "it is not held"); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
    return entry(__func__, [&] { context_stack.push_back(context); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    return entry(__func__, [&] {
        *context = current();
        context_stack.pop_back();
    });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    return entry(__func__, [&] { *context = context_stack.empty() ? nullptr : context_stack.back(); });
}

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
    return entry(__func__, [&] {
        require(bytes != 0, "the size is zero");
        const size_t padded = (bytes / guard_bytes + 3) * guard_bytes;
        const std::shared_ptr<char> storage(static_cast<char*>(std::aligned_alloc(guard_bytes, padded)), std::free);
        std::memset(storage.get(), poison, padded);
        *pointer = reinterpret_cast<CUdeviceptr>(storage.get() + guard_bytes);
        state().allocations[*pointer] = {storage, bytes, current()};
    });
}

CUresult cuMemFree(CUdeviceptr pointer) {
    return entry(__func__, [&] {
        finish_all();
        const auto freed = state().allocations.extract(pointer);
        require(freed && freed.mapped().context == current(), "it is not an allocation of this context");
        const std::string guard(guard_bytes, poison);
        const char* before = freed.mapped().storage.get();
        require(guard == std::string_view(before, guard_bytes) &&
                    guard == std::string_view(before + guard_bytes + freed.mapped().bytes, guard_bytes),
                "something wrote outside the allocation");
    });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
    return entry(__func__, [&] {
        const auto found = allocation_at(pointer);
        if (found == state().allocations.end()) throw CUDA_ERROR_INVALID_VALUE;
        const auto give = [&](auto answer) { std::memcpy(value, &answer, sizeof answer); };
        switch (attribute) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return give(CU_MEMORYTYPE_DEVICE);
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(0);
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(found->second.context->ordinal);
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(found->first);
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(found->second.bytes);
        default: require(false, "this attribute is not recorded");
        }
    });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    return entry(__func__, [&] {
        queue_of(stream)->add([=, target = checked_range(to, bytes)] { std::memcpy(target, from, bytes); });
    });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return entry(__func__, [&] {
        queue_of(stream)->add([=, source = checked_range(from, bytes)] { std::memcpy(to, source, bytes); });
    });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return cuMemcpyDtoHAsync(reinterpret_cast<void*>(to), from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t count, CUstream stream) {
    return entry(__func__, [&] { fill(start, 0, value, count, 1, stream); });
}

CUresult cuMemsetD16Async(CUdeviceptr start, unsigned short value, size_t count, CUstream stream) {
    return entry(__func__, [&] { fill(start, 0, value, count, 1, stream); });
}

CUresult cuMemsetD32Async(CUdeviceptr start, unsigned value, size_t count, CUstream stream) {
    return entry(__func__, [&] { fill(start, 0, value, count, 1, stream); });
}

CUresult cuMemsetD2D32Async(CUdeviceptr start, size_t pitch, unsigned value, size_t width, size_t height,
                            CUstream stream) {
    return entry(__func__, [&] { fill(start, pitch, value, width, height, stream); });
}
