#include "linear/lines.hpp"

namespace clgraft::primitives {
namespace {

// As in depthwise_cpu.cl.
constexpr int64_t across = 7;
constexpr int64_t max_rows = 64;

} // namespace

bool slides_along_lines(const window_axes& axes, const dim& channels) {
    const window_axis& x = axes[2];
    return channels >= 16 && x.size <= 16 && x.stride <= 2 && x.dilation == 1 &&
           axes[0].size * axes[1].size <= max_rows;
}

value_id slide_along_lines(lowering& builder, value_id input, const value_list& weights, const window_axes& axes,
                           const tensor_layout& output) {
    const window_axis& x = axes[2];
    const dim channels = output.shape[1];
    unit_kernel kernel(builder, "depthwise_cpu.cl", "unit_depthwise");
    const bool slides = slides_along_lines(axes, channels);
    kernel.define("SLIDES", slides ? 1 : 0).input("X", input);
    if (slides) kernel.define("SIZE_X", x.size.value()).define("STRIDE_X", x.stride);
    if (weights.empty()) {
        const std::vector lowest(static_cast<size_t>(channels.value()), -std::numeric_limits<float>::infinity());
        const value_id padding = add_table(builder, {data_type::f32, {channels.value()}}, lowest);
        kernel.define("MAXIMUM", 1).input("X", padding).input("X", padding).input("X", padding);
    } else {
        kernel.input("X", weights[0]).input("X", weights[1]).input("X", add_zeros(builder, data_type::f32, {channels}));
    }
    const dim lines = output.shape[0] * axes[0].output * axes[1].output;
    add_window(kernel.hooked_output("Y", output).ints({lines, channels}), axes);
    const dim cycles = 40 + channels * tap_count(axes);
    return kernel.launch(share_count(builder, lines * ceil_div(x.output, across), cycles), 1).front();
}

} // namespace clgraft::primitives
