#include "backends/opencl/objects.hpp"
#include "ir/errors.hpp"
#include "ir/layouts.hpp"

namespace clgraft::driver::opencl {
namespace {

constexpr std::array<size_t, 3> origin{};

cl_channel_type channel_type(const image_view& view) {
    switch (view.type) {
    case data_type::f16: return CL_HALF_FLOAT;
    case data_type::i8: return view.is_normalised ? CL_SNORM_INT8 : CL_SIGNED_INT8;
    case data_type::u8: return view.is_normalised ? CL_UNORM_INT8 : CL_UNSIGNED_INT8;
    case data_type::i16: return view.is_normalised ? CL_SNORM_INT16 : CL_SIGNED_INT16;
    case data_type::u16: return view.is_normalised ? CL_UNORM_INT16 : CL_UNSIGNED_INT16;
    case data_type::i32: return CL_SIGNED_INT32;
    case data_type::u32: return CL_UNSIGNED_INT32;
    default: return CL_FLOAT;
    }
}

cl_image_desc describe_image(const image_view& view) {
    static const std::map<std::string, cl_mem_object_type> types{{"image1d_t", CL_MEM_OBJECT_IMAGE1D},
                                                                 {"image2d_t", CL_MEM_OBJECT_IMAGE2D},
                                                                 {"image3d_t", CL_MEM_OBJECT_IMAGE3D},
                                                                 {"image1d_array_t", CL_MEM_OBJECT_IMAGE1D_ARRAY},
                                                                 {"image2d_array_t", CL_MEM_OBJECT_IMAGE2D_ARRAY}};
    cl_image_desc described{};
    described.image_type = types.at(view.kind);
    described.image_width = view.size[0];
    if (!view.kind.starts_with("image1d")) described.image_height = view.size[1];
    if (view.kind == "image3d_t") described.image_depth = view.size[2];
    if (view.kind.ends_with("array_t"))
        described.image_array_size = view.size[view.kind.starts_with("image1d") ? 1 : 2];
    return described;
}

size_t pixel_count(const image_view& view) { return view.size[0] * view.size[1] * view.size[2]; }

/// Pixels of four channels, with what a kernel reads for those that an image lacks: zeros, and an alpha of one.
std::string opaque_black(const image_view& view) {
    const size_t bits = 8 * size_of(view.type) - (detail::row_of(view.type).family == 'i' ? 1 : 0);
    const int64_t alpha = view.is_normalised ? (int64_t{1} << bits) - 1 : 1;
    const std::string pixel = std::string(3 * size_of(view.type), '\0') + core::encode_element(view.type, alpha);
    std::string pixels;
    pixels.reserve(pixel_count(view) * pixel.size());
    for (size_t i = pixel_count(view); i > 0; --i) pixels += pixel;
    return pixels;
}

} // namespace

image_argument::image_argument(const cl::Context& context, const buffer& tensor, const image_view& view) : view_(view) {
    take(tensor, view);
    const cl_image_desc described = describe_image(view);
    const cl_mem_flags access = view.stores ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    std::vector<cl::ImageFormat> offered;
    check(context.getSupportedImageFormats(access, described.image_type, &offered), "clGetSupportedImageFormats");
    // PoCL offers halves in one channel, and gives wrong values for them.
    if (view.type == data_type::f16 && platform_name(info<CL_CONTEXT_DEVICES>(context).front()) == pocl_platform)
        std::erase_if(offered, [](const cl::ImageFormat& format) { return format.image_channel_order != CL_RGBA; });
    const auto is_offered = [&](const cl::ImageFormat& wanted) {
        return std::ranges::any_of(offered, [&](const cl::ImageFormat& format) {
            return format.image_channel_order == wanted.image_channel_order &&
                   format.image_channel_data_type == wanted.image_channel_data_type;
        });
    };
    cl::ImageFormat format(std::array<cl_channel_order, 4>{CL_R, CL_RG, CL_RGB, CL_RGBA}.at(view.channels - 1),
                           channel_type(view));
    if (!is_offered(format)) {
        format.image_channel_order = CL_RGBA;
        if (!is_offered(format))
            core::fail(status::unsupported, "the device has no {} of {}{}", view.kind,
                       view.is_normalised ? "normalised " : "", to_string(view.type));
        std::string pixels = opaque_black(view);
        widened_ = create<cl::Buffer>("clCreateBuffer", context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                      pixels.size(), pixels.data());
    } else if (reinterpret_cast<uintptr_t>(tensor.host) % (view.channels * size_of(view.type)) == 0) {
        shared_ = tensor.host;
    }
    cl_int code = CL_SUCCESS;
    image_ = cl::Memory(clCreateImage(context(), access | (shared_ != nullptr ? CL_MEM_USE_HOST_PTR : 0), &format,
                                      &described, shared_, &code),
                        false);
    check(code, "clCreateImage");
}

bool image_argument::take(const buffer& tensor, const image_view& view) {
    if (view != view_ || (shared_ != nullptr && shared_ != tensor.host)) return false;
    const cl::Memory given(static_cast<cl_mem>(tensor.native), true);
    const cl::Memory parent = info<CL_MEM_ASSOCIATED_MEMOBJECT>(given);
    whole_ = parent() != nullptr ? parent() : given();
    offset_ = info<CL_MEM_OFFSET>(given);
    return true;
}

void image_argument::copy_channels(const cl::CommandQueue& queue, bool to_tensor) const {
    // Each pixel is a row of the rectangle.
    const size_t own = view_.channels * size_of(view_.type);
    const size_t wide = 4 * size_of(view_.type);
    const std::array<size_t, 3> start{offset_, 0, 0};
    const std::array<size_t, 3> region{own, pixel_count(view_), 1};
    check(clEnqueueCopyBufferRect(queue(), to_tensor ? widened_() : whole_, to_tensor ? whole_ : widened_(),
                                  (to_tensor ? origin : start).data(), (to_tensor ? start : origin).data(),
                                  region.data(), to_tensor ? wide : own, 0, to_tensor ? own : wide, 0, 0, nullptr,
                                  nullptr),
          "clEnqueueCopyBufferRect");
}

void image_argument::load(const cl::CommandQueue& queue) const {
    if (shared_ != nullptr || !view_.loads) return;
    if (widened_() != nullptr) copy_channels(queue, false);
    check(clEnqueueCopyBufferToImage(queue(), widened_() != nullptr ? widened_() : whole_, image_(),
                                     widened_() != nullptr ? 0 : offset_, origin.data(), view_.size.data(), 0, nullptr,
                                     nullptr),
          "clEnqueueCopyBufferToImage");
}

void image_argument::store(const cl::CommandQueue& queue) const {
    if (shared_ != nullptr || !view_.stores) return;
    check(clEnqueueCopyImageToBuffer(queue(), image_(), widened_() != nullptr ? widened_() : whole_, origin.data(),
                                     view_.size.data(), widened_() != nullptr ? 0 : offset_, 0, nullptr, nullptr),
          "clEnqueueCopyImageToBuffer");
    if (widened_() != nullptr) copy_channels(queue, true);
}

void opencl_kernel::set_image(size_t index, const buffer& tensor, const image_view& view) {
    const auto known = images.find(index);
    if (known != images.end() && known->second.take(tensor, view)) return;
    cl_mem made = images.insert_or_assign(index, image_argument(info<CL_KERNEL_CONTEXT>(handle), tensor, view))
                      .first->second.handle();
    check(clSetKernelArg(handle(), static_cast<cl_uint>(index), sizeof(cl_mem), &made), "clSetKernelArg");
}

void opencl_kernel::set_sampler(size_t index, const core::sampler_mode& mode) {
    const cl::Sampler& made = samplers[index] =
        create<cl::Sampler>("clCreateSampler", info<CL_KERNEL_CONTEXT>(handle), mode.normalised ? CL_TRUE : CL_FALSE,
                            CL_ADDRESS_NONE + static_cast<cl_addressing_mode>(mode.address),
                            mode.linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST);
    check(handle.setArg(static_cast<cl_uint>(index), made), "clSetKernelArg");
}

} // namespace clgraft::driver::opencl
