#include "inner_primitives.hpp"
#include "ir/layouts.hpp"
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

/// Adds input 2, if there is one, and rounds the f32 sums to the type.
value_id finish(lowering& builder, value_id sums, const value_list& inputs, data_type type) {
    const tensor_layout described = builder.layout_of(sums);
    if (inputs.size() < 3) return builder.arrange(sums, described.order, type);
    dim_list per_channel(described.rank() - 1, 1);
    per_channel.front() = described.shape[1];
    return builder.add(elementwise({}, {}, "x0 + x1", type), {sums, builder.reshape(inputs[2], per_channel)},
                       described.order);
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

value_id convolve_depthwise(lowering& builder, const checked_convolution& wanted) {
    const bool on_cpu = is_cpu(builder);
    const dim pixels = wanted.output.count() / wanted.channels;
    unit_kernel kernel(builder, on_cpu ? "depthwise_cpu.cl" : "depthwise_gpu.cl", "unit_depthwise");
    kernel.input("X", channels_last_input(builder, wanted));
    kernel.input("W", builder.arrange(wanted.filters, taps_first(wanted.output.rank()),
                                      on_cpu ? data_type::f32 : data_type::unset));
    if (on_cpu) {
        kernel.define("TAPS", tap_count(wanted.axes).value());
        kernel.input("ZEROS", add_zeros(builder, data_type::f32, {wanted.channels}));
    }
    add_window(kernel.hooked_output("Y", wanted.output).ints({pixels, wanted.channels}), wanted.axes);
    if (on_cpu)
        return kernel.launch(share_count(builder, pixels, 40 + wanted.channels * tap_count(wanted.axes) / 8), 1)
            .front();
    const int64_t group_size = window_group_size(builder);
    return kernel.launch(ceil_div(wanted.output.count(), group_size), group_size).front();
}

/// A product for each group: its rows are the output's pixels, and its columns the group's filters.
value_id convolve_directly(lowering& builder, const checked_convolution& wanted) {
    const int64_t depth = wanted.channels / wanted.groups;
    const int64_t columns = wanted.filter_count / wanted.groups;
    const dim taps = tap_count(wanted.axes);
    product each{wanted.output.count() / wanted.filter_count,
                 columns,
                 depth,
                 {channels_last_input(builder, wanted), {}, wanted.channels, 1}};
    if (wanted.input_zero || packs(builder, wanted.output.data_type)) {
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
    return multiply(builder, each);
}

value_id convolve(lowering& builder, const checked_convolution& wanted) {
    const bool suits = suits_winograd(builder, wanted);
    // The depthwise kernel for a CPU keeps 32 bytes for each tap.
    const bool fits_stack = !is_cpu(builder) || tap_count(wanted.axes) <= 4096;
    std::vector<core::option> options{
        {"depthwise", wanted.groups == wanted.channels && wanted.groups == wanted.filter_count && fits_stack},
        {"direct"},
        {"winograd", suits}};
    if (suits && gains_by_winograd(wanted)) std::swap(options[1], options[2]);
    const std::string form = builder.choose("convolution", options);
    if (form == "winograd") return convolve_by_winograd(builder, wanted);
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
    const int64_t run = is_cpu(builder) ? 128 : 1;
    const int64_t group_size = window_group_size(builder);
    const dim items = wanted.output.count() / filters * ceil_div(filters, run);
    unit_kernel kernel(builder, "overlap_add.cl", "unit_overlap_add");
    kernel.define("RUN", run).input("PARTS", multiply(builder, each)).hooked_output("Y", wanted.output);
    add_window(kernel.ints({wanted.images, wanted.groups, filters}).longs({items}), wanted.axes);
    return kernel.launch(ceil_div(items, group_size), group_size).front();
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

/// The sums without a bias, in this type.
template <class Primitive>
value_id sum_with(const std::function<value_id(lowering&, const checked_convolution&)>& sum, const Primitive& described,
                  lowering& builder, const value_list& inputs, const dim_list& shape, data_type type = data_type::f32) {
    const tensor_layout input = builder.layout_of(inputs[0]);
    const tensor_layout output = core::normalised({type, shape, channels_last(input.rank())});
    if (output.count() == 0 || input.count() == 0) return add_zeros(builder, type, output.shape);
    const int64_t filter_count = shape[1].value();
    if (const dim pixels = output.count() / filter_count; pixels > 2'000'000'000)
        core::fail(status::unsupported, "its output has {} pixels; the most is 2e9", pixels);
    return sum(builder, {inputs[0], inputs[1], input.shape[0], input.shape[1].value(), filter_count, described.groups,
                         window_of(described, input, builder.layout_of(inputs[1])), output});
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
    return finish(builder, sum_with(convolve, described, builder, inputs, result.shape), inputs, result.data_type);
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
    if (!multiplies_bytes(builder, depth))
        return sum_with(convolve_directly, described, builder, centred_bytes(builder, inputs, data_type::i16),
                        result.shape, data_type::i32);
    const auto sum = [&](lowering& target, checked_convolution wanted) {
        wanted.input_zero = inputs[2];
        return convolve_directly(target, wanted);
    };
    return sum_with(sum, described, builder, inputs, result.shape, data_type::i32);
}

value_id lower(const deconvolution& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    return finish(builder, sum_with(deconvolve, described, builder, inputs, result.shape), inputs, result.data_type);
}

} // namespace clgraft::primitives
