#include "linear/channel_filter.hpp"

namespace clgraft::primitives {
namespace {

std::optional<channel_filter> filter_of(const lowering& builder, value_id id) {
    std::optional<channel_filter> found = builder.origin_of<channel_filter>(id);
    return found && found->result == id ? found : std::nullopt;
}

} // namespace

void note_bounds(lowering& builder, value_id result, value_id source, double low, double high) {
    std::optional<channel_filter> found = filter_of(builder, source);
    if (!found || found->bounds) return;
    found->result = result;
    found->bounds = {low, high};
    builder.set_origin(result, *found);
}

void note_scaling(lowering& builder, value_id result, value_id a, value_id b) {
    if (builder.only_infers() || !is_cpu(builder)) return;
    for (const auto& [images, scales] : {std::pair(a, b), std::pair(b, a)}) {
        const tensor_layout large = builder.layout_of(images);
        const tensor_layout small = builder.layout_of(scales);
        // A constant would join the epilogue of the kernel before.
        if (large.rank() == 4 && large.order == channels_last(4) && large.padding.empty() && small.padding.empty() &&
            large.data_type == data_type::f32 && small.data_type == data_type::f32 && !builder.is_on_host(scales) &&
            small.shape == dim_list{1, large.shape[1], 1, 1})
            builder.set_origin(result, channel_filter{result, images, scales});
    }
}

std::optional<channel_filter> choose_channel_filter(lowering& builder, value_id input, int64_t columns) {
    const std::optional<channel_filter> found = filter_of(builder, input);
    if (!found || builder.layout_of(input).shape[1] % 16 != 0) return {};
    const dim taps = found->window ? tap_count(*found->window) : 1;
    if (taps > 49) return {};
    std::vector<core::option> options{{"fused"}, {"apart"}};
    // Each block of columns works the step out again.
    if (taps * columns > 3000) std::swap(options[0], options[1]);
    return builder.choose("channel_filter", options) == "fused" ? found : std::nullopt;
}

} // namespace clgraft::primitives
