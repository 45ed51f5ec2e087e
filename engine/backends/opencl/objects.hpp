// Shared by the files of the OpenCL backend.
#pragma once

#include "backends/backend.hpp"
#include "backends/opencl/direct_call.hpp"

#include <CL/opencl.hpp>

#include <atomic>

namespace clgraft::driver::opencl {

inline constexpr std::string_view pocl_platform = "Portable Computing Language";

/// Throws the error that fits a failed call.
[[noreturn]] void throw_failure(cl_int code, std::string_view call);

inline void check(cl_int code, std::string_view call) {
    if (code != CL_SUCCESS) throw_failure(code, call);
}

template <cl_uint Name, class Object>
auto info(const Object& queried) {
    cl_int code = CL_SUCCESS;
    auto result = queried.template getInfo<Name>(&code);
    check(code, "an OpenCL query");
    return result;
}

inline std::string platform_name(const cl::Device& target) {
    return info<CL_PLATFORM_NAME>(cl::Platform(info<CL_DEVICE_PLATFORM>(target)));
}

/// Makes an object whose constructor ends with a pointer to its status.
template <class Object, class... Arguments>
Object create(std::string_view call, Arguments&&... arguments) {
    cl_int code = CL_SUCCESS;
    Object result(std::forward<Arguments>(arguments)..., &code);
    check(code, call);
    return result;
}

/// The build option by which quotients and square roots come out correctly rounded, if one is needed.
std::string rounding_option_of(const cl::Device& target);

struct device_context {
    device_context(cl::Context opened, cl::Device chosen)
        : context(std::move(opened)), device(std::move(chosen)), rounding_option(rounding_option_of(device)),
          has_chains(takes_direct_calls(context, device)) {}

    cl::Context context;
    cl::Device device;
    std::string rounding_option;
    bool has_chains;
    /// The host's clock minus the device's, or 0 before the first timing. It is measured once, so that all of the
    /// device's timings keep their order.
    std::atomic<int64_t> clock_offset = 0;
};

using context_pointer = std::shared_ptr<device_context>;

/// The image that a kernel gets for a tensor. Where the device works in host storage it is the tensor's own memory, and
/// otherwise a copy.
class image_argument {
public:
    image_argument(const cl::Context& context, const buffer& tensor, const image_view& view);

    /// Takes another tensor of this view, if that needs no new image.
    bool take(const buffer& tensor, const image_view& view);
    cl_mem handle() const { return image_(); }
    /// These come before and after each launch.
    void load(const cl::CommandQueue& queue) const;
    void store(const cl::CommandQueue& queue) const;

private:
    void copy_channels(const cl::CommandQueue& queue, bool to_tensor) const;

    image_view view_;
    cl::Memory image_;
    /// The tensor, by its place in a whole buffer: PoCL crashes in copying a rectangle of a sub-buffer.
    cl_mem whole_ = nullptr;
    size_t offset_ = 0;
    /// The storage that the image shares with the tensor, or null.
    void* shared_ = nullptr;
    /// Where the device has no format of so few channels: the pixels with four.
    cl::Buffer widened_;
};

struct opencl_kernel final : kernel {
    cl::Kernel handle;
    /// By argument.
    std::map<size_t, image_argument> images;
    std::map<size_t, cl::Sampler> samplers;
    /// The module's.
    const kernel_signature* signature = nullptr;
    std::optional<direct_call> direct;

    void set_buffer(size_t index, const buffer& argument) override;
    void set_scalar(size_t index, std::string_view bytes) override;
    void set_local(size_t index, size_t bytes) override;
    void set_image(size_t index, const buffer& tensor, const image_view& view) override;
    void set_sampler(size_t index, const core::sampler_mode& mode) override;
    void allow_chaining() override { direct.emplace(*signature); }
};

/// PoCL compiles through files. On a full disk it blames the source, or ends the process. This throws first.
void check_room_to_compile(const cl::Device& target, size_t source_bytes);

std::shared_ptr<module> build_module(const device_context& owner, const std::string& source,
                                     const std::string& options);
std::shared_ptr<module> load_module(const device_context& owner, std::string_view binary, signature_table kernels);
std::shared_ptr<stream> make_stream(const context_pointer& owner, void* native, bool profiling);
std::shared_ptr<stream> with_chains(std::shared_ptr<stream> plain, const device_context& owner);
std::shared_ptr<event> adopt_event(const context_pointer& owner, void* native);
std::shared_ptr<device> make_device(const cl::Context& context, const cl::Device& chosen);

} // namespace clgraft::driver::opencl
