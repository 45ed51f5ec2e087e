// What the engine needs of a driver. Nothing here knows an operator. Failures throw clgraft::error. Every object keeps
// alive what it needs of its device. A kernel serves one thread at a time; all else is thread-safe.
#pragma once

#include "ir/sampler.hpp"

#include <clgraft/engine.hpp>

#include <array>
#include <map>
#include <memory>

#include <string>
#include <string_view>
#include <vector>

namespace clgraft::driver {

struct device_facts : device_info {
    /// Besides the names and the driver version, whatever decides which binary a source gives.
    std::string compiler_identity;
    std::array<size_t, 3> max_local_size{};
    /// The most work-groups in each dimension.
    std::array<size_t, 3> max_group_count{};
    size_t max_constant_bytes = 0;
    /// The most pixels along each side of an image of up to two dimensions, and of three; and the most in an array.
    std::array<size_t, 2> max_plane_size{};
    std::array<size_t, 3> max_volume_size{};
    size_t max_image_layers = 0;
    /// A struct by value that an attribute aligns arrives garbled, unless the kernel is inlined into its launcher.
    bool misaligns_structs = false;
    /// It stands for an architecture: it compiles and plans, and refuses to launch.
    bool only_plans = false;
    /// Builds on several threads finish sooner than on one.
    bool parallel_builds = true;
    /// Several threads may submit work at once.
    bool parallel_submissions = true;
    /// Kernels use wrapped host storage itself, whatever its alignment. The standard lets a driver keep a copy.
    bool works_in_host_storage = false;
    /// A quotient or a square root may be some units off, and no option changes that. Builds then define
    /// CLGRAFT_ROUGH_DIVISION, unless their options relax the arithmetic.
    bool rough_division = false;
};

enum class parameter_kind { value, global_pointer, constant_pointer, local_pointer, other, image, sampler };

/// What the compiler says of a type.
struct type_facts {
    struct field {
        size_t offset = 0;
        /// A built-in scalar.
        std::string type;
    };

    /// A built-in type, or "void", "enum", "struct", "union" or "array". Empty for an incomplete type.
    std::string name;
    /// Zero where it has none.
    size_t bytes = 0;
    /// Every scalar in it, in order. Of a union that it holds, or of an array that it is, only those of the first
    /// member. Empty where they are unknown.
    std::vector<field> fields;
};

struct parameter {
    std::string name;
    parameter_kind kind = parameter_kind::value;
    /// As OpenCL C spells it ("uchar", "float4"); for a pointer, what it points to. A typedef may keep its own name.
    std::string type;
    /// Also for a read_only image.
    bool points_to_const = false;
    bool is_write_only = false;
    /// What `type` stands for. An OpenCL build leaves this to resolve_parameter_types.
    type_facts underlying;
};

struct kernel_signature {
    /// The name by which the driver knows the kernel.
    std::string symbol;
    std::vector<parameter> parameters;
    size_t max_group_size = 0;
    size_t static_local_bytes = 0;
    /// All zeros if the kernel does not fix it.
    std::array<size_t, 3> required_local_size{};
    /// The source compiled only once `T` was given a type.
    bool is_template = false;
};

/// By entry point.
using signature_table = std::map<std::string, kernel_signature>;

/// In work-items. Dimensions past the rank are 1. A local size of all zeros leaves the choice to the backend.
struct launch_size {
    unsigned rank = 1;
    std::array<size_t, 3> global{1, 1, 1};
    std::array<size_t, 3> local{};
    /// Zeros on CUDA.
    std::array<size_t, 3> offset{};
};

/// A dense tensor, as the pixels of an image.
struct image_view {
    /// Such as "image2d_t".
    std::string kind;
    /// The width first. An array's layers come last, and then ones.
    std::array<size_t, 3> size{1, 1, 1};
    size_t channels = 1;
    data_type type = data_type::f32;
    /// The kernel sees integers as floats from 0, or -1, to 1.
    bool is_normalised = false;
    /// Whether the image must start with the tensor's contents, and whether the tensor must end with the image's.
    bool loads = true;
    bool stores = false;

    bool operator==(const image_view&) const = default;
};

/// Buffers overlap when they have the same `space` and their bytes from `start` on intersect.
struct buffer_region {
    const void* space = nullptr;
    size_t start = 0;
};

/// Nanoseconds on std::chrono::steady_clock, converted from the device's clock.
struct time_span {
    int64_t start = 0;
    int64_t end = 0;
};

struct object {
    object() = default;
    object(const object&) = delete;
    object& operator=(const object&) = delete;
    virtual ~object() = default;
};

struct buffer : object {
    void* native = nullptr;
    size_t bytes = 0;
    buffer_region region;
    /// If not null, the storage itself: once the work on it has ended, the host needs no command to reach it.
    void* host = nullptr;
    /// False where the caller made it with flags that deny kernels this access.
    bool readable = true;
    bool writable = true;
};

struct event : object {
    void* native = nullptr;

    virtual void wait() = 0;
    /// True also when the work has failed.
    virtual bool is_complete() = 0;
    /// Only for a completed event that was asked to be timed.
    virtual time_span timing() = 0;
};

struct kernel : object {
    /// The buffer must live as long as launches use it.
    virtual void set_buffer(size_t index, const buffer& argument) = 0;
    virtual void set_scalar(size_t index, std::string_view bytes) = 0;
    /// On CUDA, the index after the last parameter is for `extern __shared__` memory.
    virtual void set_local(size_t index, size_t bytes) = 0;
    /// These two are for devices that support images. Each launch does the copying that the view needs.
    virtual void set_image(size_t /*index*/, const buffer& /*tensor*/, const image_view& /*view*/) {}
    virtual void set_sampler(size_t /*index*/, const core::sampler_mode& /*mode*/) {}
    /// Promises that no other code in the process has this kernel's name, and that it calls neither printf nor
    /// get_work_dim. A stream may then run it in one command with its neighbours. Call it before setting arguments,
    /// while the module lives.
    virtual void allow_chaining() {}
};

struct module : object {
    signature_table kernels;

    virtual std::unique_ptr<kernel> create_kernel(const std::string& entry_point) = 0;
    /// Says that `binary` will be called later, so that work for it can begin.
    virtual void expect_binary() {}
    /// What device::load takes. On PoCL it holds the machine code for the local sizes launched so far.
    virtual std::string binary() = 0;
};

/// An in-order queue. It may hold launches, fills and copies back until any other of its functions is called.
struct stream : object {
    clgraft_native_handles native{};

    /// With `timed`, returns an event whose timing is the kernel's; otherwise null.
    virtual std::shared_ptr<event> launch(kernel& code, const launch_size& size, bool timed) = 0;
    /// The pattern has 1, 2, 4 or 8 bytes, and `bytes` is a multiple of that, above zero.
    virtual void fill(buffer& target, std::string_view pattern, size_t bytes) = 0;
    /// Between two buffers of the device that do not overlap. `bytes` is above zero.
    virtual void copy(buffer& target, buffer& source, size_t bytes) = 0;
    /// These three wait for the stream's earlier work, and for their own.
    virtual void write(buffer& target, const void* data, size_t bytes) = 0;
    virtual void* map(buffer& target, size_t bytes, bool for_writing) = 0;
    virtual void unmap(buffer& target, void* mapped) = 0;
    /// An event for all the work so far, which is on its way to the device when this returns.
    virtual std::shared_ptr<event> record(bool timed) = 0;
    /// Later work waits for an event of the same device. The host does not.
    virtual void wait(event& earlier) = 0;
    virtual void finish() = 0;
    /// Puts all the work so far on the native queue. Call it before anything else uses that.
    virtual void release_held() {}
};

struct device : object {
    device_facts facts;

    /// The contents are undefined. `bytes` may be zero.
    virtual std::shared_ptr<buffer> allocate(size_t bytes) = 0;
    /// Part of a buffer from `allocate`, which it keeps alive. The offset is a multiple of 4096, and the part ends
    /// before the whole does.
    virtual std::shared_ptr<buffer> slice(const std::shared_ptr<buffer>& whole, size_t offset, size_t bytes) = 0;
    /// Refuses a buffer that is too small or not this device's.
    virtual std::shared_ptr<buffer> wrap_native(void* native, size_t bytes) = 0;
    virtual std::shared_ptr<buffer> wrap_host(void* data, size_t bytes) = 0;
    /// Wraps the caller's queue, or makes one if `native` is null. Only with `profiling` can its work be timed.
    virtual std::shared_ptr<stream> open_stream(void* native, bool profiling) = 0;
    virtual std::shared_ptr<event> wrap_event(void* native) = 0;
    /// Throws build_failed, with the raw log. The module has those of `entry_points` that exist, and may have more.
    virtual std::shared_ptr<module> build(const std::string& source, const std::string& options,
                                          const std::vector<std::string>& entry_points) = 0;
    /// Throws if the driver rejects the binary.
    virtual std::shared_ptr<module> load(std::string_view binary, signature_table kernels) = 0;
};

} // namespace clgraft::driver
