#include "backends/opencl/objects.hpp"
#include "ir/errors.hpp"

#include <chrono>
#include <thread>

namespace clgraft::driver::opencl {
namespace {

int64_t host_now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

class opencl_event final : public event {
public:
    opencl_event(context_pointer owner, cl::Event owned, int64_t queued_on_host)
        : owner_(std::move(owner)), handle_(std::move(owned)), queued_on_host_(queued_on_host) {
        native = handle_();
    }

    void wait() override {
        // Waking a thread that sleeps takes longer than a small run does.
        constexpr int64_t polling_ns = 100'000;
        for (const int64_t end = host_now() + polling_ns; host_now() < end; std::this_thread::yield()) {
            cl_int state = CL_COMPLETE;
            if (handle_.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &state) != CL_SUCCESS || state <= CL_COMPLETE) break;
        }
        check(handle_.wait(), "the device's work");
    }

    bool is_complete() override { return info<CL_EVENT_COMMAND_EXECUTION_STATUS>(handle_) <= CL_COMPLETE; }

    time_span timing() override {
        int64_t unmeasured = 0;
        owner_->clock_offset.compare_exchange_strong(unmeasured, queued_on_host_ - stamp(CL_PROFILING_COMMAND_QUEUED));
        const int64_t offset = owner_->clock_offset;
        return {stamp(CL_PROFILING_COMMAND_START) + offset, stamp(CL_PROFILING_COMMAND_END) + offset};
    }

private:
    int64_t stamp(cl_profiling_info name) const {
        cl_ulong time = 0;
        check(handle_.getProfilingInfo(name, &time), "clGetEventProfilingInfo");
        return static_cast<int64_t>(time);
    }

    context_pointer owner_;
    cl::Event handle_;
    int64_t queued_on_host_;
};

cl_mem handle_of(const buffer& target) { return static_cast<cl_mem>(target.native); }

class opencl_stream final : public stream {
public:
    opencl_stream(context_pointer owner, cl::CommandQueue queue) : owner_(std::move(owner)), queue_(std::move(queue)) {
        native = {sizeof native, owner_->context(), owner_->device(), queue_()};
    }

    std::shared_ptr<event> launch(kernel& code, const launch_size& size, bool timed) override {
        const int64_t now = timed ? host_now() : 0;
        cl_event done = nullptr;
        const auto& own = static_cast<opencl_kernel&>(code);
        for (const auto& image : own.images) image.second.load(queue_);
        check(clEnqueueNDRangeKernel(queue_(), own.handle(), size.rank, size.offset.data(), size.global.data(),
                                     size.local[0] != 0 ? size.local.data() : nullptr, 0, nullptr,
                                     timed ? &done : nullptr),
              "clEnqueueNDRangeKernel");
        auto launched = timed ? std::make_shared<opencl_event>(owner_, cl::Event(done), now) : nullptr;
        for (const auto& image : own.images) image.second.store(queue_);
        return launched;
    }

    void fill(buffer& target, std::string_view pattern, size_t bytes) override {
        check(clEnqueueFillBuffer(queue_(), handle_of(target), pattern.data(), pattern.size(), 0, bytes, 0, nullptr,
                                  nullptr),
              "clEnqueueFillBuffer");
    }

    void copy(buffer& target, buffer& source, size_t bytes) override {
        check(clEnqueueCopyBuffer(queue_(), handle_of(source), handle_of(target), 0, 0, bytes, 0, nullptr, nullptr),
              "clEnqueueCopyBuffer");
    }

    void write(buffer& target, const void* data, size_t bytes) override {
        check(clEnqueueWriteBuffer(queue_(), handle_of(target), CL_TRUE, 0, bytes, data, 0, nullptr, nullptr),
              "clEnqueueWriteBuffer");
        // A blocking write may return once the data is staged, before other queues can see it.
        finish();
    }

    void* map(buffer& target, size_t bytes, bool for_writing) override {
        cl_int code = CL_SUCCESS;
        void* mapped =
            clEnqueueMapBuffer(queue_(), handle_of(target), CL_TRUE, CL_MAP_READ | (for_writing ? CL_MAP_WRITE : 0), 0,
                               bytes, 0, nullptr, nullptr, &code);
        check(code, "clEnqueueMapBuffer");
        return mapped;
    }

    void unmap(buffer& target, void* mapped) override {
        check(clEnqueueUnmapMemObject(queue_(), handle_of(target), mapped, 0, nullptr, nullptr),
              "clEnqueueUnmapMemObject");
        finish();
    }

    std::shared_ptr<event> record(bool timed) override {
        const int64_t now = timed ? host_now() : 0;
        cl::Event done;
        check(queue_.enqueueMarkerWithWaitList(nullptr, &done), "clEnqueueMarkerWithWaitList");
        check(queue_.flush(), "clFlush");
        return std::make_shared<opencl_event>(owner_, std::move(done), now);
    }

    void wait(event& earlier) override {
        auto* const awaited = static_cast<cl_event>(earlier.native);
        check(clEnqueueBarrierWithWaitList(queue_(), 1, &awaited, nullptr), "clEnqueueBarrierWithWaitList");
    }

    void finish() override { check(queue_.finish(), "clFinish"); }

private:
    context_pointer owner_;
    cl::CommandQueue queue_;
};

} // namespace

std::shared_ptr<stream> make_stream(const context_pointer& owner, void* native, bool profiling) {
    const cl_command_queue_properties wanted = profiling ? CL_QUEUE_PROFILING_ENABLE : 0;
    if (native == nullptr) {
        return std::make_shared<opencl_stream>(
            owner, create<cl::CommandQueue>("clCreateCommandQueue", owner->context, owner->device, wanted));
    }
    const cl::CommandQueue queue(static_cast<cl_command_queue>(native), true);
    if (info<CL_QUEUE_CONTEXT>(queue)() != owner->context() || info<CL_QUEUE_DEVICE>(queue)() != owner->device()) {
        core::refuse("native_queue belongs to another context or device than the engine");
    }
    const cl_command_queue_properties properties = info<CL_QUEUE_PROPERTIES>(queue);
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
        core::refuse("native_queue must be an in-order queue");
    if ((properties & wanted) != wanted) core::refuse("profiling needs a native_queue with CL_QUEUE_PROFILING_ENABLE");
    return std::make_shared<opencl_stream>(owner, queue);
}

std::shared_ptr<event> adopt_event(const context_pointer& owner, void* native) {
    const cl::Event given(static_cast<cl_event>(native), true);
    if (info<CL_EVENT_CONTEXT>(given)() != owner->context()) core::refuse("the cl_event belongs to another context");
    // A queue may wait for another's event only once that one has been flushed. A user event has no queue.
    if (const cl::CommandQueue queue = info<CL_EVENT_COMMAND_QUEUE>(given); queue() != nullptr)
        check(queue.flush(), "clFlush");
    return std::make_shared<opencl_event>(owner, given, 0);
}

} // namespace clgraft::driver::opencl
