#include "plan/images.hpp"

#include "ir/errors.hpp"
#include "passes/grafts.hpp"

namespace clgraft::core {
namespace {

/// A call for another kind of channel than the image has gives undefined values.
bool is_normalised(data_type type, const std::set<std::string>& calls, bool reinterpret) {
    const std::string own = is_floating(type) ? "f" : detail::row_of(type).family == 'i' ? "i" : "ui";
    const bool can_normalise = !is_floating(type) && size_of(type) <= 2 && calls.contains("f");
    if (reinterpret || calls.empty() || (calls.contains(own) && !can_normalise)) return false;
    if (can_normalise && !calls.contains(own)) return true;
    if (can_normalise) {
        refuse(
            "the source does not show whether it takes these pixels as floats or as integers. For floats, convert the "
            "tensor to f32; for integers, mark the argument \"reinterpret\"");
    }
    refuse("{} needs read_image{} or write_image{}, but the kernel uses those that end in {}. Change the tensor's type",
           to_string(type), own, own, fmt::join(calls, " and "));
}

} // namespace

bool suits_image(data_type type) {
    return type != data_type::unset && size_of(type) <= 4 && type != data_type::boolean && type != data_type::bf16;
}

driver::image_view view_as_image(const call_argument& argument, const layout& tensor, const driver::parameter& declared,
                                 const std::set<std::string>& calls, const driver::device_facts& device) {
    if (!device.supports_images) fail(status::unsupported, "{} has no images", device.name);
    const auto [width, height] = device.max_plane_size;
    struct image_kind {
        std::string_view axes;
        std::vector<size_t> limits;
    };
    const std::map<std::string, image_kind> kinds{
        {"image1d_t", {"W", {width}}},
        {"image2d_t", {"H, W", {width, height}}},
        {"image3d_t", {"D, H, W", {device.max_volume_size.begin(), device.max_volume_size.end()}}},
        {"image1d_array_t", {"N, W", {width, device.max_image_layers}}},
        {"image2d_array_t", {"N, H, W", {width, height, device.max_image_layers}}}};
    if (!kinds.contains(declared.type)) fail(status::unsupported, "the kinds of image are: {}", quoted_keys(kinds));
    const auto& [axes, limits] = kinds.at(declared.type);

    const bool is_output = argument.kind == argument_kind::output;
    if (is_output ? declared.points_to_const : declared.is_write_only)
        refuse("the image is {}", is_output ? "read_only" : "write_only");
    // A write past the edge of an image could go unseen.
    if (!argument.guessed.empty() && argument.guessed != proof_mark && !argument.from_input)
        refuse("the size of an image cannot be left to a guess: {}", argument.guessed);
    const std::vector<int64_t> sizes = tensor.dims();
    const size_t rank = limits.size();
    if (!tensor.is_dense() ||
        !(sizes.size() == rank || (sizes.size() == rank + 1 && sizes.back() >= 1 && sizes.back() <= 4)))
        refuse("expected a dense tensor of [{0}], or of [{0}, C] with 1 to 4 channels", axes);
    if (!suits_image(tensor.data_type)) refuse("an image holds f32, f16 or integers of up to 32 bits");

    driver::image_view view{declared.type};
    for (size_t i = 0; i < rank; ++i) {
        view.size.at(i) = static_cast<size_t>(sizes[rank - 1 - i]);
        if (view.size.at(i) > limits[i])
            refuse("a side of {} is above the device's limit of {}", view.size.at(i), limits[i]);
    }
    view.channels = sizes.size() > rank ? static_cast<size_t>(sizes.back()) : 1;
    view.type = tensor.data_type;
    view.is_normalised = is_normalised(view.type, calls, argument.reinterpret);
    view.loads = !is_output || argument.from_input || argument.fill != fill_kind::none;
    view.stores = is_output;
    return view;
}

} // namespace clgraft::core
