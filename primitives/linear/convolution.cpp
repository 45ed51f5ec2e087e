#include "inner_primitives.hpp"
#include "ir/layouts.hpp"
#include "linear/lines.hpp"
#include "linear/product.hpp"
#include "linear/winograd.hpp"

namespace clgraft::primitives {
namespace {

int64_t window_group_size(const lowering& builder) {
    return std::min<int64_t>(is_cpu(builder) ? 32 : 128, static_cast<int64_t>(builder.device().max_work_group_size));
}

/// The window's size, from filters [_, _, spatial...].
dim_list window_size(const tensor_layout& input, const tensor_layout& filters, int64_t groups) {
    if (input.rank() < 3 || filters.rank() != input.rank()) {
        refuse("the input is [batch, channels, spatial...] and the filters have its rank, but they are {} and {}",
               to_string(input.shape), to_string(filters.shape));
    }
    if (groups < 1 || input.shape[1] % groups != 0 || filters.shape[0] % groups != 0)
        refuse("{} groups do not divide the input {} and the filters {}", groups, to_string(input.shape),
               to_string(filters.shape));
    return filters.shape.part(2, filters.rank());
}

/// A list, shaped so that it broadcasts along the channels of a tensor of this rank.
value_id per_channel(lowering& builder, value_id list, size_t rank) {
    dim_list shape(rank - 1, 1);
    shape.front() = builder.layout_of(list).count();
    return builder.reshape(list, shape);
}

value_id with_bias(lowering& builder, value_id sums, std::optional<value_id> bias) {
    if (!bias) return sums;
    const tensor_layout described = builder.layout_of(sums);
    return builder.add(elementwise({}, {}, "x0 + x1"), {sums, per_channel(builder, *bias, described.rank())},
                       described.order);
}

value_id rounded(lowering& builder, value_id sums, data_type type) {
    return builder.arrange(sums, builder.layout_of(sums).order, type);
}

/// For the kernels that start their sums from it.
value_id bias_or_zeros(lowering& builder, const checked_convolution& wanted, data_type type) {
    return wanted.bias ? builder.arrange(*wanted.bias, {}, type) : add_zeros(builder, type, {wanted.filter_count});
}

/// The filters as [spatial..., channels, filters] in memory.
axis_order taps_first(size_t rank) {
    axis_order order = std::vector<int64_t>(rank - 2);
    std::iota(order.begin(), order.end(), 2);
    order.insert(order.end(), {1, 0});
    return order;
}

value_id channels_last_input(lowering& builder, const checked_convolution& wanted) {
    return builder.arrange(wanted.input, channels_last(wanted.output.rank()),
                           packs(builder, wanted.output.data_type) ? data_type::f32 : data_type::unset);
}

bool suits_blocks(const checked_convolution& wanted) {
    const auto is_small = [](const window_axis& axis) {
        return axis.size <= 7 && axis.stride <= 2 && axis.dilation == 1;
    };
    return wanted.output.rank() <= 4 && wanted.channels % 4 == 0 && wanted.channels < 1 << 25 &&
           std::ranges::all_of(wanted.axes, is_small) &&
           max(wanted.output.count(), wanted.images * wanted.channels * wanted.axes[1].input * wanted.axes[2].input) <
               int64_t{1} << 31;
}

value_id convolve_in_blocks(lowering& builder, const checked_convolution& wanted) {
    const window_axis& y = wanted.axes[1];
    const window_axis& x = wanted.axes[2];
    const int64_t across = x.size <= 3 ? 7 : 4;
    const int64_t group = std::min<int64_t>(window_group_size(builder), 64);
    unit_kernel kernel(builder, "depthwise_blocks.cl", "unit_depthwise_blocks");
    kernel.define("GROUP", group)
        .define("ACROSS", across)
        .define("SIZE_X", x.size.value())
        .define("STRIDE_X", x.stride);
    kernel.input("X", channels_last_input(builder, wanted));
    kernel.input("W", builder.arrange(wanted.filters, taps_first(wanted.output.rank())));
    kernel.input("W", bias_or_zeros(builder, wanted, builder.layout_of(wanted.filters).data_type));
    kernel.hooked_output("Y", wanted.output)
        .ints({wanted.images, wanted.channels, y.input, y.output, y.size, y.stride, y.pad_begin, x.input, x.output,
               x.pad_begin});
    const dim items = wanted.images * y.output * ceil_div(x.output, across) * (wanted.channels / 4);
    return kernel.launch(ceil_div(items, group), group).front();
}

value_id convolve_depthwise(lowering& builder, const checked_convolution& wanted) {
    if (is_cpu(builder)) {
        const value_list weights{builder.arrange(wanted.filters, taps_first(wanted.output.rank()), data_type::f32),
                                 bias_or_zeros(builder, wanted, data_type::f32)};
        const value_id input = channels_last_input(builder, wanted);
        const value_id result = slide_along_lines(builder, input, weights, wanted.axes, wanted.output);
        builder.set_origin(result, channel_filter{result, input, weights[0], weights[1], wanted.axes});
        return result;
    }
    if (builder.choose_for_device("depthwise", {{"blocks", suits_blocks(wanted)}, {"single"}}) == "blocks")
        return convolve_in_blocks(builder, wanted);
    unit_kernel kernel(builder, "depthwise_gpu.cl", "unit_depthwise");
    kernel.input("X", channels_last_input(builder, wanted));
    kernel.input("W", builder.arrange(wanted.filters, taps_first(wanted.output.rank())));
    add_window(
        kernel.hooked_output("Y", wanted.output).ints({wanted.output.count() / wanted.channels, wanted.channels}),
        wanted.axes);
    const int64_t group = window_group_size(builder);
    return with_bias(builder, kernel.launch(ceil_div(wanted.output.count(), group), group).front(), wanted.bias);
}

/// An image's few channels are planes in memory. As one more axis of the window, they need no reordering.
value_id convolve_planes(lowering& builder, const checked_convolution& wanted) {
    window_axes axes = wanted.axes;
    axes[0].input = axes[0].size = wanted.channels;
    product whole{wanted.output.count() / wanted.filter_count,
                  wanted.filter_count,
                  1,
                  {builder.arrange(wanted.input, {}, data_type::f32), {0}, 1, 1},
                  {builder.arrange(wanted.filters), {0}, 1, tap_count(axes)},
                  {{}},
                  wanted.output,
                  wanted.filter_count,
                  axes,
                  1};
    return with_bias(builder, multiply(builder, whole), wanted.bias);
}

/// A product for each group: its rows are the output's pixels, and its columns the group's filters.
value_id convolve_directly(lowering& builder, const checked_convolution& wanted) {
    if (packs(builder, wanted.output.data_type) && wanted.output.rank() == 4 && wanted.groups == 1 &&
        wanted.channels <= 4 && builder.layout_of(wanted.input).order != channels_last(4))
        return convolve_planes(builder, wanted);
    const int64_t depth = wanted.channels / wanted.groups;
    const int64_t columns = wanted.filter_count / wanted.groups;
    const dim taps = tap_count(wanted.axes);
    product each{wanted.output.count() / wanted.filter_count,
                 columns,
                 depth,
                 {channels_last_input(builder, wanted), {}, wanted.channels, 1}};
    if (wanted.input_zero && !is_cpu(builder)) {
        each.b = {builder.arrange(wanted.filters, channels_last(wanted.output.rank())), {}, 1, depth * taps};
    } else if (wanted.input_zero || packs(builder, wanted.output.data_type)) {
        each.b = {builder.arrange(wanted.filters), {}, taps, depth * taps};
        each.b_tap_stride = 1;
    } else {
        each.b = {builder.arrange(wanted.filters, taps_first(wanted.output.rank())), {}, wanted.filter_count, 1};
    }
    for (int64_t group = 0; group < wanted.groups; ++group) {
        each.batch.push_back({each.batch.size(), each.batch.size(), group * columns});
        each.a.offsets.push_back(group * depth);
        each.b.offsets.push_back(group * columns * each.b.column_stride);
    }
    each.output = wanted.output;
    each.a_zero = wanted.input_zero;
    each.output_row_stride = wanted.filter_count;
    const auto is_pointwise = [](const window_axis& axis) {
        return axis.size == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
    };
    if (!std::all_of(wanted.axes.begin(), wanted.axes.end(), is_pointwise)) each.window = wanted.axes;
    if (!each.window && wanted.groups == 1 && each.rows > 1)
        each.a_filter = choose_channel_filter(builder, wanted.input, columns);
    return with_bias(builder, multiply(builder, each), wanted.bias);
}

value_id convolve(lowering& builder, const checked_convolution& wanted) {
    const bool suits = suits_winograd(builder, wanted);
    std::vector<core::option> options{
        {"depthwise", wanted.groups == wanted.channels && wanted.groups == wanted.filter_count},
        {"direct"},
        {"winograd", suits}};
    if (suits && gains_by_winograd(wanted)) std::swap(options[1], options[2]);
    const std::string form = builder.choose("convolution", options);
    if (form == "winograd") return with_bias(builder, convolve_by_winograd(builder, wanted), wanted.bias);
    return form == "depthwise" ? convolve_depthwise(builder, wanted) : convolve_directly(builder, wanted);
}

/// The windows of a deconvolution, whose `output` is the larger side.
window_axes spread_window(const deconvolution& described, const tensor_layout& input, const dim_list& size) {
    window_axes axes = read_window(described, input, size);
    const std::vector<int64_t>& extra = described.output_padding;
    if (!extra.empty() && extra.size() != size.size())
        refuse("output_padding {} must have one entry for each of the {} spatial axes", to_string(expr_list(extra)),
               size.size());
    for (size_t i = 0; i < size.size(); ++i) {
        window_axis& axis = axes.at(3 - size.size() + i);
        const int64_t more = extra.empty() ? 0 : extra[i];
        if (more < 0 || more > max_extent)
            refuse("output_padding {} must be from 0 to {}", to_string(expr_list(extra)), max_extent);
        const dim reach = (axis.input - 1) * axis.stride + axis.span() + more;
        axis.output = reach - axis.pad_begin - axis.pad_end;
        if (described.auto_pad != "none") {
            axis.output = axis.input * axis.stride;
            const dim total = max(reach - axis.output, 0);
            axis.pad_begin = described.auto_pad == "same_upper" ? total / 2 : total - total / 2;
        }
        if (axis.output < 0 || axis.output > max_extent)
            refuse("spatial axis {} of the output would have {} elements", i, axis.output);
    }
    return axes;
}

/// What each input pixel gives through each tap is one product; those that meet in an output pixel are then summed.
value_id deconvolve(lowering& builder, const checked_convolution& wanted) {
    const tensor_layout input = builder.layout_of(wanted.input);
    const int64_t depth = wanted.channels / wanted.groups;
    const int64_t filters = wanted.filter_count / wanted.groups;
    const dim rows = input.count() / wanted.channels;
    const dim columns = tap_count(wanted.axes) * filters;
    product each{rows,
                 columns,
                 depth,
                 {channels_last_input(builder, wanted), {}, wanted.channels, 1},
                 {builder.arrange(wanted.filters, channels_last(input.rank())), {}, columns, 1},
                 {},
                 core::normalised({data_type::f32, {wanted.groups, rows, columns}}),
                 columns};
    for (int64_t group = 0; group < wanted.groups; ++group) {
        each.batch.push_back({each.batch.size(), each.batch.size(), group * rows * columns});
        each.a.offsets.push_back(group * depth);
        each.b.offsets.push_back(group * depth * columns);
    }
    const value_id parts = multiply(builder, each);
    const auto abuts = [](const window_axis& axis) {
        return axis.size == axis.stride && axis.dilation == 1 && axis.pad_begin == 0 &&
               axis.output == axis.input * axis.stride;
    };
    if (wanted.groups == 1 && input.rank() == 4 && std::ranges::all_of(wanted.axes, abuts)) {
        // No two meet, so they only change places.
        const auto& [z, y, x] = wanted.axes;
        const value_id blocks = builder.reshape(parts, {wanted.images * y.input, x.input, y.size, x.size * filters});
        const value_id lines = builder.arrange(builder.permute(blocks, {0, 2, 1, 3}));
        const value_id pixels = builder.reshape(lines, {wanted.images, y.output, x.output, filters});
        return with_bias(builder, builder.permute(pixels, {0, 3, 1, 2}), wanted.bias);
    }
    const int64_t run = is_cpu(builder) ? 128 : 1;
    const int64_t group_size = window_group_size(builder);
    const dim items = wanted.output.count() / filters * ceil_div(filters, run);
    unit_kernel kernel(builder, "overlap_add.cl", "unit_overlap_add");
    kernel.define("RUN", run).input("PARTS", parts).hooked_output("Y", wanted.output);
    add_window(kernel.ints({wanted.images, wanted.groups, filters}).longs({items}), wanted.axes);
    return with_bias(builder, kernel.launch(ceil_div(items, group_size), group_size).front(), wanted.bias);
}

window_axes window_of(const convolution& described, const tensor_layout& input, const tensor_layout& filters) {
    return slide_window(described, input, window_size(input, filters, described.groups));
}

window_axes window_of(const deconvolution& described, const tensor_layout& input, const tensor_layout& filters) {
    return spread_window(described, input, window_size(input, filters, described.groups));
}

tensor_layout result_of(const lowering& builder, const value_list& inputs, const dim_list& shape) {
    const data_type type = common_float_type(builder, inputs);
    if (inputs.size() > 2 && builder.layout_of(inputs[2]).shape != dim_list{shape[1]})
        refuse("the bias must be [{}], got {}", shape[1], to_string(builder.layout_of(inputs[2]).shape));
    return core::normalised({type, shape});
}

dim_list shape_of(const convolution& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const tensor_layout filters = builder.layout_of(inputs[1]);
    const window_axes axes = window_of(described, input, filters);
    if (const dim depth = input.shape[1] / described.groups; filters.shape[1] != depth) {
        refuse("the filters must be [filters, {}, spatial...] for the input {} in {} groups, got {}", depth,
               to_string(input.shape), described.groups, to_string(filters.shape));
    }
    return output_shape(input, filters.shape[0], axes);
}

/// The sums, in this type. Input 2 is a bias if that is f32, and the inputs have one.
template <class Primitive>
value_id sum_with(const std::function<value_id(lowering&, const checked_convolution&)>& sum, const Primitive& described,
                  lowering& builder, const value_list& inputs, const dim_list& shape, data_type type = data_type::f32) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const tensor_layout output = core::normalised({type, shape, channels_last(input.rank())});
    const auto bias = type == data_type::f32 && inputs.size() > 2 ? std::optional(inputs[2]) : std::nullopt;
    if (output.count() == 0 || input.count() == 0)
        return with_bias(builder, add_zeros(builder, type, output.shape), bias);
    const int64_t filter_count = shape[1].value();
    if (const dim pixels = output.count() / filter_count; pixels > 2'000'000'000)
        core::fail(status::unsupported, "its output has {} pixels; the most is 2e9", pixels);
    return sum(builder, {inputs[0],
                         inputs[1],
                         input.shape[0],
                         input.shape[1].value(),
                         filter_count,
                         described.groups,
                         window_of(described, input, builder.layout_of(inputs[1])),
                         output,
                         {},
                         bias});
}

} // namespace

tensor_layout infer(const convolution& described, const lowering& builder, const value_list& inputs) {
    return result_of(builder, inputs, shape_of(described, builder, inputs));
}

tensor_layout infer(const byte_convolution& described, const lowering& builder, const value_list& inputs) {
    return core::normalised({data_type::i32, shape_of(described, builder, inputs)});
}

tensor_layout infer(const deconvolution& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const tensor_layout filters = builder.layout_of(inputs[1]);
    const window_axes axes = window_of(described, input, filters);
    if (filters.shape[0] != input.shape[1]) {
        refuse("the filters must be [{}, filters of a group, spatial...] for the input {}, got {}", input.shape[1],
               to_string(input.shape), to_string(filters.shape));
    }
    return result_of(builder, inputs, output_shape(input, filters.shape[1] * described.groups, axes));
}

value_id lower(const convolution& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    return rounded(builder, sum_with(convolve, described, builder, inputs, result.shape), result.data_type);
}

value_id lower(const byte_convolution& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    const dim_list filters = builder.layout_of(inputs[1]).shape;
    const dim depth = filters.part(1, filters.size()).product();
    // So few terms stay below 2^24, where f32 is exact.
    if (filters[1] == 1 && filters[0] == described.groups && depth <= 256) {
        const value_id sums = sum_with(convolve_depthwise, described, builder,
                                       centred_bytes(builder, inputs, data_type::f32), result.shape);
        return builder.add(elementwise({}, {}, "x0", data_type::i32), {sums});
    }
    if (!multiplies_bytes(builder, filters[1], filters.part(2, filters.size()).product()))
        return sum_with(convolve_directly, described, builder, centred_bytes(builder, inputs, data_type::i16),
                        result.shape, data_type::i32);
    const auto sum = [&](const value_list& given) {
        const auto with_zero = [&](lowering& target, checked_convolution wanted) {
            wanted.input_zero = given[2];
            return convolve_directly(target, wanted);
        };
        return sum_with(with_zero, described, builder, given, result.shape, data_type::i32);
    };
    const axis_order order = channels_last(result.rank());
    return sum_bytes(builder, inputs, order, order, sum, [&](value_id weights) {
        reduction over_taps;
        over_taps.mode = "sum";
        for (size_t axis = 1; axis < filters.size(); ++axis) over_taps.axes.push_back(static_cast<int64_t>(axis));
        return per_channel(builder, apply(builder, over_taps, {weights}), result.rank());
    });
}

value_id lower(const deconvolution& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    return rounded(builder, sum_with(deconvolve, described, builder, inputs, result.shape), result.data_type);
}

} // namespace clgraft::primitives
