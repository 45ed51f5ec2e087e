#include "backends/cuda/objects.hpp"
#include "ir/errors.hpp"

#include <chrono>
#include <cmath>
#include <cstring>
#include <thread>
#include <utility>

namespace clgraft::driver::cuda {
namespace {

int64_t host_now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Negative if `to` came first.
int64_t nanoseconds_between(void* from, void* to) {
    float milliseconds = 0;
    cu().event_elapsed(&milliseconds, from, to);
    return std::llround(1e6 * milliseconds);
}

/// For a scope in which the context is current.
using scoped_handle = std::unique_ptr<void, int (*)(void*)>;

scoped_handle create_stream() {
    void* created = nullptr;
    // A blocking stream would wait for all work on the legacy default stream, and hold that work up in turn.
    cu().stream_create(&created, stream_non_blocking);
    return {created, cu().stream_destroy.unchecked};
}

scoped_handle record_event(void* queue, bool timed) {
    void* created = nullptr;
    cu().event_create(&created, timed ? 0 : event_untimed);
    scoped_handle result(created, cu().event_destroy.unchecked);
    cu().event_record(created, queue);
    return result;
}

class cuda_event final : public event {
public:
    cuda_event(context_pointer owner, void* borrowed) : owner_(std::move(owner)) { native = borrowed; }

    /// With `start`, the timing is that of the work between the two.
    cuda_event(context_pointer owner, scoped_handle end, scoped_handle start = {nullptr, nullptr})
        : owner_(std::move(owner)), start_(std::move(start)), end_(std::move(end)) {
        native = end_.get();
    }

    ~cuda_event() override {
        const current_context scope(*owner_);
        start_.reset();
        end_.reset();
    }

    void wait() override {
        const current_context scope(*owner_);
        if (const int code = cu().event_wait.unchecked(native); code != 0) throw_failure(code, "the device's work");
    }

    bool is_complete() override {
        const current_context scope(*owner_);
        return cu().event_query.unchecked(native) != error_not_ready;
    }

    time_span timing() override {
        const current_context scope(*owner_);
        const int64_t end = owner_->time_of(native);
        return {start_ ? end - nanoseconds_between(start_.get(), native) : end, end};
    }

private:
    context_pointer owner_;
    scoped_handle start_{nullptr, nullptr};
    scoped_handle end_{nullptr, nullptr};
};

class cuda_stream final : public stream {
public:
    cuda_stream(context_pointer owner, void* given) : owner_(std::move(owner)) {
        const current_context scope(*owner_);
        if (given == nullptr) {
            owned_ = create_stream();
        } else {
            void* context = nullptr;
            if (cu().stream_context.unchecked(given, &context) != 0) core::refuse("native_queue is not a CUDA stream");
            if (context != owner_->context)
                core::refuse("native_queue does not belong to the primary context of cuda:{}", owner_->ordinal);
        }
        native = {sizeof native, owner_->context, reinterpret_cast<void*>(static_cast<intptr_t>(owner_->device)),
                  given != nullptr ? given : owned_.get()};
    }

    ~cuda_stream() override {
        const current_context scope(*owner_);
        owned_.reset();
    }

    std::shared_ptr<event> launch(kernel& code, const launch_size& size, bool timed) override {
        const current_context scope(*owner_);
        scoped_handle start = timed ? record_event(queue(), true) : scoped_handle(nullptr, nullptr);
        static_cast<cuda_kernel&>(code).launch(queue(), size);
        return timed ? std::make_shared<cuda_event>(owner_, record_event(queue(), true), std::move(start)) : nullptr;
    }

    void fill(buffer& target, std::string_view pattern, size_t bytes) override {
        const current_context scope(*owner_);
        const address start = static_cast<cuda_buffer&>(target).start;
        std::array<uint32_t, 2> words{};
        std::memcpy(words.data(), pattern.data(), pattern.size());
        if (pattern.size() == 1) {
            cu().fill_8(start, static_cast<uint8_t>(words[0]), bytes, queue());
        } else if (pattern.size() == 2) {
            cu().fill_16(start, static_cast<uint16_t>(words[0]), bytes / 2, queue());
        } else if (pattern.size() == 4 || words[0] == words[1]) {
            cu().fill_32(start, words[0], bytes / 4, queue());
        } else {
            // There is no 8-byte fill, so each half is a column of a matrix whose rows are the elements.
            cu().fill_32_rows(start, 8, words[0], 1, bytes / 8, queue());
            cu().fill_32_rows(start + 4, 8, words[1], 1, bytes / 8, queue());
        }
    }

    void copy(buffer& target, buffer& source, size_t bytes) override {
        const current_context scope(*owner_);
        cu().copy_on_device(static_cast<cuda_buffer&>(target).start, static_cast<cuda_buffer&>(source).start, bytes,
                            queue());
    }

    void write(buffer& target, const void* data, size_t bytes) override {
        auto& written = static_cast<cuda_buffer&>(target);
        const std::lock_guard lock(written.staging_mutex);
        upload(written, data, bytes);
        if (written.staged.mappings != 0) std::memmove(written.staged.bytes.get(), data, bytes);
    }

    void* map(buffer& target, size_t bytes, bool for_writing) override {
        auto& mapped = static_cast<cuda_buffer&>(target);
        const std::lock_guard lock(mapped.staging_mutex);
        cuda_buffer::staging& staged = mapped.staged;
        if (!staged.bytes) staged.bytes.reset(new std::byte[mapped.bytes]);
        // What an open mapping may have changed is newer than the device's copy.
        if (const size_t kept = staged.changed_bytes; kept < bytes) {
            const current_context scope(*owner_);
            cu().copy_to_host(staged.bytes.get() + kept, mapped.start + kept, bytes - kept, queue());
            cu().stream_finish(queue());
        }
        if (for_writing) staged.changed_bytes = std::max(staged.changed_bytes, bytes);
        ++staged.mappings;
        return staged.bytes.get();
    }

    void unmap(buffer& target, void* /*mapped*/) override {
        auto& mapped = static_cast<cuda_buffer&>(target);
        const std::lock_guard lock(mapped.staging_mutex);
        if (--mapped.staged.mappings != 0) return;
        const cuda_buffer::staging last = std::exchange(mapped.staged, {});
        if (last.changed_bytes != 0) upload(mapped, last.bytes.get(), last.changed_bytes);
    }

    std::shared_ptr<event> record(bool timed) override {
        const current_context scope(*owner_);
        return std::make_shared<cuda_event>(owner_, record_event(queue(), timed));
    }

    void wait(event& earlier) override {
        const current_context scope(*owner_);
        cu().stream_wait(queue(), earlier.native, 0);
    }

    void finish() override {
        const current_context scope(*owner_);
        cu().stream_finish(queue());
    }

private:
    void* queue() const {
        // On another thread the same handle names another stream, and nothing would order the two.
        if (reinterpret_cast<uintptr_t>(native.queue) == per_thread_stream && std::this_thread::get_id() != opener_) {
            core::refuse("CU_STREAM_PER_THREAD serves only the thread that handed it in, and a network of one stream; "
                         "pass a stream from cuStreamCreate");
        }
        return native.queue;
    }

    void upload(const cuda_buffer& target, const void* data, size_t bytes) {
        const current_context scope(*owner_);
        cu().copy_to_device(target.start, data, bytes, queue());
        cu().stream_finish(queue());
    }

    context_pointer owner_;
    scoped_handle owned_{nullptr, nullptr};
    std::thread::id opener_ = std::this_thread::get_id();
};

} // namespace

device_context::device_context(int chosen) : ordinal(chosen) {
    cu().device_get(&device, ordinal);
    cu().context_retain(&context, device);
}

device_context::~device_context() {
    if (anchor_ != nullptr) {
        const current_context scope(*this);
        cu().event_destroy.unchecked(anchor_);
    }
    cu().context_release.unchecked(device);
}

int64_t device_context::time_of(void* timed_event) {
    // Over a second, a float of milliseconds is still finer than the device's clock.
    constexpr int64_t second = 1'000'000'000;
    const std::lock_guard lock(clock_mutex_);
    if (const int64_t age = host_now() - anchor_time_; anchor_ == nullptr || age > second) {
        const scoped_handle idle = create_stream();
        scoped_handle fresh = record_event(idle.get(), true);
        cu().event_wait(fresh.get());
        // Following on from the last anchor keeps the timings of one run in their order.
        const bool follows = anchor_ != nullptr && age < 4 * second;
        anchor_time_ = follows ? anchor_time_ + nanoseconds_between(anchor_, fresh.get()) : host_now();
        fresh.reset(std::exchange(anchor_, fresh.release()));
    }
    return anchor_time_ + nanoseconds_between(anchor_, timed_event);
}

std::shared_ptr<stream> make_stream(const context_pointer& owner, void* native) {
    return std::make_shared<cuda_stream>(owner, native);
}

std::shared_ptr<event> adopt_event(const context_pointer& owner, void* native) {
    return std::make_shared<cuda_event>(owner, native);
}

} // namespace clgraft::driver::cuda
