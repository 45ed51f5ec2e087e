// What the recording driver's entry points share.
#pragma once

#include "image.hpp"

#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

struct CUctx_st {
    int ordinal = 0;
    int holds = 0;
};

namespace recording {

/// A stream's work, which may outlive its handle.
struct work_queue {
    std::deque<std::function<void()>> pending;
    size_t submitted = 0;
    size_t done = 0;

    void add(std::function<void()> work);
    void run_until(size_t count);
};

struct resource {
    virtual ~resource() = default;
    CUcontext context = nullptr;
};

struct allocation {
    std::shared_ptr<char> storage;
    size_t bytes = 0;
    CUcontext context = nullptr;
};

struct driver_state {
    std::mutex mutex;
    history recent;
    std::map<std::string, int> failures;
    std::array<CUctx_st, 2> contexts{{{0, 0}, {1, 0}}};
    std::map<const void*, std::shared_ptr<resource>> resources;
    std::map<CUdeviceptr, allocation> allocations;
    std::vector<std::weak_ptr<work_queue>> queues;
};

driver_state& state();

/// Throws a fault.
void require(bool condition, const std::string& rule);
/// The calling thread's context, which it must have.
CUcontext current();
/// Runs an entry point under the lock. `body` may throw a CUresult, which is an answer and not a fault.
CUresult entry(const char* function, const std::function<void()>& body);

/// The object behind a live handle of the current context.
template <class Resource>
std::shared_ptr<Resource> find(const void* handle, bool any_context = false) {
    const auto found = state().resources.find(handle);
    auto result = found != state().resources.end() ? std::dynamic_pointer_cast<Resource>(found->second) : nullptr;
    require(result != nullptr, "the handle is not a live one of this kind");
    require(any_context || result->context == current(), "the handle belongs to another context");
    return result;
}

template <class Resource, class Handle>
Resource& create(Handle* handle) {
    const auto made = std::make_shared<Resource>();
    made->context = current();
    *handle = reinterpret_cast<Handle>(made.get());
    state().resources[*handle] = made;
    return *made;
}

std::shared_ptr<work_queue> queue_of(CUstream stream);
void finish_all();

constexpr int most_shared_bytes = 232448;
constexpr unsigned max_block[] = {1024, 1024, 64};
constexpr unsigned max_grid[] = {0x7fffffff, 65535, 65535};

} // namespace recording
