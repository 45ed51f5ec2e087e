#include "window.hpp"

#include "unit_kernel.hpp"

namespace clgraft::primitives {

window_axes read_window(const windowed& described, const tensor_layout& input, const dim_list& size) {
    if (input.rank() < 3 || input.rank() > 5)
        refuse("it takes [batch, channels] and one to three spatial axes, got {}", to_string(input.shape));
    if (described.auto_pad != "none" && described.auto_pad != "same_upper" && described.auto_pad != "same_lower")
        refuse(R"(auto_pad is "none", "same_upper" or "same_lower", not "{}")", described.auto_pad);
    if (described.auto_pad != "none" && !(described.pads_begin.empty() && described.pads_end.empty()))
        refuse("it has both auto_pad and pads");
    const size_t count = input.rank() - 2;
    window_axes axes;
    const auto read = [&](std::string_view name, const dim_list& given, int64_t least, auto member) {
        if (!given.empty() && given.size() != count) {
            refuse("{} {} must have one entry for each of the {} spatial axes of {}", name, to_string(given), count,
                   to_string(input.shape));
        }
        for (size_t i = 0; i < given.size(); ++i) {
            if (given[i] < least || given[i] > max_extent)
                refuse("{} {} must be from {} to {}", name, to_string(given), least, max_extent);
            auto& target = axes.at(3 - count + i).*member;
            if constexpr (std::is_same_v<decltype(target), dim&>) {
                target = given[i];
            } else {
                target = given[i].value();
            }
        }
    };
    read("the spatial shape", input.shape.part(2, input.rank()), 0, &window_axis::input);
    read("the window", size, 1, &window_axis::size);
    read("strides", described.strides, 1, &window_axis::stride);
    read("dilations", described.dilations, 1, &window_axis::dilation);
    read("pads_begin", described.pads_begin, 0, &window_axis::pad_begin);
    read("pads_end", described.pads_end, 0, &window_axis::pad_end);
    for (const window_axis& axis : axes) {
        if (axis.span() > max_extent) refuse("the window spans {} elements; the most is {}", axis.span(), max_extent);
    }
    return axes;
}

window_axes slide_window(const windowed& described, const tensor_layout& input, const dim_list& size, bool ceil_mode) {
    window_axes axes = read_window(described, input, size);
    for (window_axis& axis : axes) {
        if (described.auto_pad != "none") {
            axis.output = ceil_div(axis.input, axis.stride);
            const dim total = max((axis.output - 1) * axis.stride + axis.span() - axis.input, 0);
            axis.pad_begin = described.auto_pad == "same_upper" ? total / 2 : total - total / 2;
            axis.pad_end = total - axis.pad_begin;
            continue;
        }
        const dim padded = axis.pad_begin + axis.input + axis.pad_end;
        const dim room = padded - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
        if (room < 0) {
            refuse("the window spans {} elements, but an axis of {} has only {} with its padding", axis.span(),
                   to_string(input.shape), padded);
        }
        axis.output = room / axis.stride + 1;
        // A last window that would start in the padding at the end is left out.
        if (ceil_mode) axis.output += is_less((axis.output - 1) * axis.stride, axis.input + axis.pad_begin) - 1;
    }
    return axes;
}

dim_list output_shape(const tensor_layout& input, const dim& channels, const window_axes& axes) {
    dim_list shape{input.shape.front(), channels};
    for (size_t i = 5 - input.rank(); i < 3; ++i) shape.push_back(axes.at(i).output);
    return shape;
}

void add_window(unit_kernel& kernel, const window_axes& axes) {
    for (const window_axis& axis : axes)
        kernel.ints({axis.input, axis.output, axis.size, axis.stride, axis.dilation, axis.pad_begin});
}

dim tap_count(const window_axes& axes) { return axes[0].size * axes[1].size * axes[2].size; }

} // namespace clgraft::primitives
