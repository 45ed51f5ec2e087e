// Shared by the files of the CUDA backend.
#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/api.hpp"

#include <mutex>

namespace clgraft::driver::cuda {

/// A hold on a device's primary context, which the CUDA runtime and the libraries above it use too.
struct device_context : object {
    explicit device_context(int chosen);
    ~device_context() override;

    /// When an event that was timed, and has completed, took place: nanoseconds on the host's steady clock.
    int64_t time_of(void* timed_event);

    int ordinal;
    int device = 0;
    void* context = nullptr;

private:
    /// CUDA gives only differences of times, as floats. They are taken from a recent event whose time is known.
    std::mutex clock_mutex_;
    void* anchor_ = nullptr;
    int64_t anchor_time_ = 0;
};

using context_pointer = std::shared_ptr<device_context>;

/// Makes a context current for a scope, and then leaves the thread's own as it was. It does not throw, so that it can
/// serve destructors; where it fails, so do the calls in its scope.
class current_context {
public:
    explicit current_context(const device_context& owner) : pushed_(cu().context_push.unchecked(owner.context) == 0) {}
    current_context(const current_context&) = delete;
    current_context& operator=(const current_context&) = delete;

    ~current_context() {
        void* popped = nullptr;
        if (pushed_) cu().context_pop.unchecked(&popped);
    }

private:
    bool pushed_;
};

struct cuda_buffer final : buffer {
    cuda_buffer(context_pointer context, address first, size_t size, bool is_owned);
    ~cuda_buffer() override;

    context_pointer owner;
    address start;
    bool owned;
    /// What a slice is part of.
    std::shared_ptr<buffer> whole;

    /// The host's copy, which all mappings share and the last one writes back.
    struct staging {
        std::unique_ptr<std::byte[]> bytes;
        size_t mappings = 0;
        size_t changed_bytes = 0;
    } staged;
    std::mutex staging_mutex;
};

class cuda_kernel final : public kernel {
public:
    /// `code` keeps the function loaded.
    cuda_kernel(std::shared_ptr<const void> code, context_pointer owner, void* function,
                const kernel_signature& signature);

    void set_buffer(size_t index, const buffer& argument) override;
    void set_scalar(size_t index, std::string_view bytes) override;
    void set_local(size_t index, size_t bytes) override;

    /// The context must be current, and the local size chosen.
    void launch(void* queue, const launch_size& size);

private:
    std::shared_ptr<const void> code_;
    context_pointer owner_;
    void* function_;
    size_t static_shared_bytes_;
    size_t dynamic_shared_bytes_ = 0;
    std::map<size_t, size_t> local_bytes_;
    /// The bytes of each argument.
    std::vector<std::string> values_;
    std::vector<void*> pointers_;
};

int device_attribute(int device, int attribute);

struct compiled_code {
    /// A cubin, or PTX where NVRTC is older than the device.
    std::string binary;
    /// The limits are not filled in: the driver knows them.
    signature_table kernels;
    std::string ptx = {};
    std::string log = {};
};

/// `architecture` is 90 for sm_90. Throws build_failed with the raw log, or invalid_value for a missing entry point.
compiled_code compile(const std::string& source, const std::string& options,
                      const std::vector<std::string>& entry_points, int architecture);

/// Whatever decides the binary, besides the source and the options.
std::string compiler_identity(int architecture);

/// What the architecture alone decides.
device_facts facts_of_architecture(int architecture);

std::shared_ptr<module> load_module(const context_pointer& owner, compiled_code code);
std::shared_ptr<stream> make_stream(const context_pointer& owner, void* native);
std::shared_ptr<event> adopt_event(const context_pointer& owner, void* native);

} // namespace clgraft::driver::cuda
