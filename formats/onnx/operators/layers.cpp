// The operators that combine many elements: products, convolutions, pooling and normalisations.
#include "ir/layouts.hpp"
#include "onnx/operators/bytes.hpp"
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"
#include "window.hpp"

namespace clgraft::primitives::onnx {
namespace {

value_id decompose_gemm(const call& node) {
    const tensor_layout a = node.layout_of(node.inputs[0]);
    const tensor_layout b = node.layout_of(node.inputs[1]);
    if (b.rank() != 2 || (a.rank() != 2 && node.opset < 29))
        refuse("it takes matrices, got {} and {}", to_string(a.shape), to_string(b.shape));
    gemm described;
    described.transpose_a = node.integer("transA") != 0 && a.rank() > 1;
    described.transpose_b = node.integer("transB") != 0;
    described.alpha = node.real("alpha");
    described.beta = node.real("beta");
    const std::optional<term> sums =
        described.transpose_a ? std::nullopt : product_of_dequantised(node[0], node[1], described.transpose_b);
    if (!sums) return apply(node.builder, described, node.inputs);
    infer(described, node.builder, node.inputs);
    const term scaled = *sums * described.alpha;
    return (node.has("C") && described.beta != 0 ? scaled + node[2] * described.beta : scaled).id();
}

value_id decompose_mat_mul(const call& node) {
    const std::optional<term> sums = product_of_dequantised(node[0], node[1], false);
    return sums ? sums->id() : apply(node.builder, gemm(), node.inputs);
}

void read_window_attributes(const call& node, windowed& described) {
    described.strides = node.integer_list("strides");
    described.dilations = node.integer_list("dilations");
    const integers pads = node.integer_list("pads");
    const std::string& mode = node.one_of("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
    if (mode == "NOTSET" || mode.empty()) {
        if (pads.size() % 2 != 0) refuse("\"pads\" {} must have two entries for each axis", to_string(expr_list(pads)));
        const auto middle = pads.begin() + std::ssize(pads) / 2;
        described.pads_begin.assign(pads.begin(), middle);
        described.pads_end.assign(middle, pads.end());
        return;
    }
    // Exporters write zeros beside auto_pad.
    if (std::count(pads.begin(), pads.end(), 0) != std::ssize(pads))
        refuse(R"(it has both the auto_pad "{}" and the pads {})", mode, to_string(expr_list(pads)));
    if (mode != "VALID") described.auto_pad = mode == "SAME_UPPER" ? "same_upper" : "same_lower";
}

value_id decompose_conv(const call& node) {
    const convolution described = convolution_of(node, node[1]);
    const std::optional<term> sums = convolution_of_dequantised(described, node[0], node[1]);
    if (!sums) return apply(node.builder, described, node.inputs);
    infer(described, node.builder, node.inputs);
    return (node.inputs.size() > 2 ? *sums + node[2].unsqueezed(1, sums->rank() - 2) : *sums).id();
}

/// Turns "output_shape" or auto_pad into pads. A shape that is larger than the unpadded one grows at the end.
void pad_to_output_shape(const call& node, const dim_list& filter, deconvolution& described) {
    const tensor_layout input = node.layout_of(node.inputs[0]);
    const window_axes axes = read_window(described, input, filter);
    const size_t count = input.rank() - 2;
    integers wanted = node.integer_list("output_shape");
    if (wanted.size() == input.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
    if (described.output_padding.empty()) described.output_padding.resize(count);
    const auto is_valid = [&](const integers& list) {
        return list.size() == count &&
               std::all_of(list.begin(), list.end(), [](int64_t size) { return std::in_range<uint32_t>(size); });
    };
    if ((!wanted.empty() && !is_valid(wanted)) || !is_valid(described.output_padding))
        refuse(R"("output_shape" and "output_padding" must have a size for each of the {} spatial axes)", count);
    described.pads_begin.assign(count, 0);
    described.pads_end.assign(count, 0);
    for (size_t i = 0; i < count; ++i) {
        const window_axis& axis = axes.at(axes.size() - count + i);
        const dim size = wanted.empty() ? axis.input * axis.stride : wanted[i];
        const int64_t surplus =
            ((axis.input - 1) * axis.stride + axis.span() + described.output_padding[i] - size).value();
        const int64_t total = std::max<int64_t>(surplus, 0);
        described.output_padding[i] += total - surplus;
        described.pads_begin[i] = described.auto_pad == "same_upper" ? total / 2 : total - total / 2;
        described.pads_end[i] = total - described.pads_begin[i];
    }
    described.auto_pad = "none";
}

value_id decompose_conv_transpose(const call& node) {
    deconvolution described;
    read_window_attributes(node, described);
    const dim_list filter = filter_shape(node, node[1]);
    described.groups = node.integer("group");
    described.output_padding = node.integer_list("output_padding");
    if (described.auto_pad != "none" || !node.integer_list("output_shape").empty())
        pad_to_output_shape(node, filter, described);
    return apply(node.builder, described, node.inputs);
}

value_list decompose_max_pool(const call& node) {
    pooling described = pooling_of(node, false);
    if (const bool by_column = node.flag("storage_order"); node.output_count == 2) {
        described.indices = by_column ? "column_major" : "row_major";
    } else if (const std::optional<term> greatest = greatest_of_dequantised(described, node[0])) {
        return {greatest->id()};
    }
    return apply(node.builder, described, node.inputs);
}

value_id reduced(lowering& builder, const std::string& mode, value_id x, const integers& axes, bool keep_dims) {
    return term(builder, x).reduced(mode, axes, keep_dims).id();
}

operator_row global_pool(std::string_view type, const std::string& mode) {
    return {type, {in("X")}, [mode](const call& node) {
                return reduced(node.builder, mode, node.inputs[0], spatial_axes(node, 3), true);
            }};
}

/// Normalises by the batch's own statistics, and also gives the running ones.
value_list train_batch_norm(const call& node, const batch_norm& described) {
    lowering& builder = node.builder;
    integers axes = spatial_axes(node, 2);
    axes.insert(axes.begin(), 0);
    infer(described, builder, node.inputs);
    const value_id x = cast(builder, node.inputs[0], data_type::f32);
    const value_id kept_mean = reduced(builder, "mean", x, axes, true);
    const value_id centred = binary(builder, "sub", x, kept_mean);
    const value_id variance = reduced(builder, "mean", binary(builder, "prod", centred, centred), axes, false);
    const value_id mean = builder.reshape(kept_mean, node.dims(variance));
    const value_id momentum = scalar(builder, data_type::f32, node.real("momentum"));
    const auto running = [&](value_id before, value_id now) {
        return builder.add(elementwise({}, {}, "x0 * x2 + x1 * (1.0f - x2)"), {before, now, momentum});
    };
    const value_id y = apply(builder, described,
                             {x, cast(builder, node.inputs[1], data_type::f32),
                              cast(builder, node.inputs[2], data_type::f32), mean, variance});
    return {cast(builder, y, node.type(node.inputs[0])), running(node.inputs[3], mean),
            running(node.inputs[4], variance)};
}

value_list decompose_batch_norm(const call& node) {
    batch_norm described;
    described.epsilon = node.real("epsilon");
    if (!node.flag("spatial")) core::fail(status::unsupported, "\"spatial\" must be 1");
    if (node.flag("training_mode")) return train_batch_norm(node, described);
    if (node.output_count > 1)
        core::fail(status::unsupported, "outputs beyond the first need \"training_mode\", from opset 14");
    // A vector has one channel.
    const dim_list dims = node.dims(node.inputs[0]);
    value_list inputs = node.inputs;
    if (dims.size() == 1) inputs[0] = node.builder.reshape(inputs[0], {dims[0], 1});
    return {node.builder.reshape(apply(node.builder, described, inputs), dims)};
}

value_id decompose_instance_norm(const call& node) {
    instance_norm described;
    described.epsilon = node.real("epsilon");
    return apply(node.builder, described, node.inputs);
}

value_id decompose_group_norm(const call& node) {
    node.require_f32_stash();
    group_norm described;
    described.groups = node.integer("num_groups");
    described.epsilon = node.real("epsilon");
    value_list inputs = node.inputs;
    const dim_list dims = node.dims(inputs[0]);
    // Before opset 21 the scale and bias have an entry for each group, not for each channel.
    for (size_t i = 1; node.opset < 21 && i < inputs.size(); ++i) {
        const int64_t groups = described.groups;
        if (groups < 1 || dims.size() < 2 || dims[1] % groups != 0 || node.dims(inputs[i]) != dim_list{groups}) {
            refuse("in opset {}, the {} groups must divide the channels of {}, and input {} must have an entry for "
                   "each; it is {}",
                   node.opset, groups, to_string(dims), i, to_string(node.layout_of(inputs[i]).shape));
        }
        const value_id column = node.builder.reshape(inputs[i], {groups, 1});
        inputs[i] = node.builder.reshape(expand(node.builder, column, {groups, dims[1] / groups}), {dims[1]});
    }
    return apply(node.builder, described, inputs);
}

value_list decompose_layer_norm(const call& node) {
    node.require_f32_stash();
    layer_norm described;
    described.axis = node.integer("axis");
    described.epsilon = node.real("epsilon");
    described.statistics = node.output_count > 1;
    return apply(node.builder, described, node.inputs);
}

value_id decompose_lrn(const call& node) {
    lrn described;
    described.size = node.integer("size");
    described.alpha = node.real("alpha");
    described.beta = node.real("beta");
    described.bias = node.real("bias");
    return apply(node.builder, described, node.inputs);
}

operator_row softmax_row(std::string_view type, bool log) {
    const auto decompose_softmax = [log](const call& node) {
        const int64_t axis = node.has("axis") || node.opset >= 13 ? node.integer("axis") : 1;
        return softmax_along(node[0], axis, node.opset, log);
    };
    return {type, {in("input"), attr("axis", -1)}, decompose_softmax};
}

term decompose_lp_pool(const call& node) {
    const integers window = spatial_axes(node, 3);
    if (!node.has("kernel_shape"))
        return lp_norm(node[0].widened(), node.integer("p"), window, true).as(node[0].type());
    const term windows =
        windows_of(node, node[0].widened(), node.integer_list("kernel_shape"), 0, node.flag("ceil_mode"));
    return lp_norm(windows, node.integer("p"), window, false).as(node[0].type());
}

std::vector<term> decompose_causal_convolution(const call& node) {
    const dim_list shape = node[0].shape();
    if (shape.size() != 3 || node[1].rank() != 3 || node[1].shape()[2] < 1 || node.integer("dilation") < 1)
        refuse("it takes [batch, channels, length], weights [channels, 1, taps] and a positive dilation; got {}, {} "
               "and {}",
               to_string(shape), to_string(node[1].shape()), node.integer("dilation"));
    const dim kept = (node[1].shape()[2] - 1) * node.integer("dilation");
    const term whole = node.has("past_state")
                           ? node.shaped("past_state", {shape[0], shape[1], kept}).followed_by(node[0], 2)
                           : node[0].padded({0, 0, kept}, {0, 0, 0});
    convolution described;
    described.groups = node[1].shape()[0].value();
    described.dilations = {node.integer("dilation")};
    value_list inputs{whole.widened().id(), node.shaped("weight", {shape[1], 1, node[1].shape()[2]}).widened().id()};
    if (node.has("bias")) inputs.push_back(node.named("bias").widened().id());
    term sums = shape[2] == 0 ? node[0] : term(node.builder, apply(node.builder, described, inputs));
    if (node.one_of("activation", {"none", "silu", "swish"}) != "none") sums = sums * sums.of("sigmoid");
    return {sums.as(node[0].type()), whole.part(2, shape[2], shape[2] + kept)};
}

/// Every row meets every group, and the wanted results are picked from those.
term decompose_grouped_product(const call& node) {
    if (node[0].rank() != 2 || node[1].rank() != 3 || node[2].rank() != 2 || node[2].shape()[0] != node[0].shape()[0])
        refuse("it takes [rows, depth], weights of rank 3 and indices [rows, picks]; got {}, {} and {}",
               to_string(node[0].shape()), to_string(node[1].shape()), to_string(node[2].shape()));
    const term weights = (node.integer("transB") != 0 ? node[1].permuted({0, 2, 1}) : node[1]).widened();
    const dim_list shape = weights.shape();
    term all = node[0].widened().times(weights).permuted({1, 0, 2});
    if (node.has("bias")) all = all + node.shaped("bias", {shape[0], shape[2]}).widened();
    const term picks = counted_from_start(node[2].as(data_type::i64), shape[0]).unsqueezed(2);
    gather_nd rows;
    rows.batch_dims = 1;
    return term(node.builder, apply(node.builder, rows, {all.id(), picks.id()})).as(node[0].type());
}

} // namespace

std::vector<parameter> with_window(std::vector<parameter> own) {
    own.insert(own.end(), {attr("auto_pad", "NOTSET"), attr("pads", integers()), attr("strides", integers())});
    return own;
}

dim_list filter_shape(const call& node, const term& weights) {
    dim_list shape = weights.shape().part(std::min<size_t>(2, weights.rank()), weights.rank());
    if (const integers given = node.integer_list("kernel_shape"); !given.empty() && dim_list(given) != shape)
        refuse("\"kernel_shape\" is {}, but the weights are {}", to_string(expr_list(given)),
               to_string(weights.shape()));
    return shape;
}

integers spatial_axes(const call& node, size_t least_rank) {
    const tensor_layout input = node.layout_of(node.inputs[0]);
    if (input.rank() < least_rank) refuse("it takes [batch, channels, spatial...], got {}", to_string(input.shape));
    return axes_between(2, input.rank());
}

pooling pooling_of(const call& node, bool averages) {
    pooling described;
    read_window_attributes(node, described);
    described.size = node.integer_list("kernel_shape");
    if (described.size.empty()) refuse("\"kernel_shape\" is empty");
    described.ceil_mode = node.flag("ceil_mode");
    if (averages) described.mode = "average";
    described.count_padding = averages && node.flag("count_include_pad");
    return described;
}

convolution convolution_of(const call& node, const term& weights) {
    convolution described;
    read_window_attributes(node, described);
    filter_shape(node, weights);
    described.groups = node.integer("group");
    return described;
}

term windows_of(const call& node, term x, const dim_list& size, double padding, bool ceil_mode) {
    convolution described;
    read_window_attributes(node, described);
    if (size.empty()) refuse("the window has no axes");
    const window_axes axes = slide_window(described, node.layout_of(x.id()), size, ceil_mode);
    const std::span<const window_axis> spatial = std::span(axes).last(size.size());
    dim_list before(2);
    dim_list after(2);
    for (const window_axis& axis : spatial) {
        before.push_back(axis.pad_begin);
        after.push_back(max((axis.output - 1) * axis.stride + axis.span() - axis.pad_begin - axis.input, 0));
    }
    x = x.padded(before, after, padding);
    for (size_t i = 0; i < spatial.size(); ++i) {
        const window_axis& axis = spatial[i];
        const term places = x.counting(axis.size, 1) * static_cast<double>(axis.dilation) +
                            x.counting(axis.output) * static_cast<double>(axis.stride);
        x = x.taken(2 + 2 * i, places).with_axis_moved(2 + 2 * i, 2 + i);
    }
    return x;
}

term softmax_along(const term& x, int64_t axis, int64_t opset, bool log) {
    lowering& builder = x.builder();
    softmax described;
    described.log = log;
    described.axis = axis;
    const size_t first = checked_axis(axis, x.rank());
    if (opset >= 13 || first + 1 == x.rank()) return {builder, apply(builder, described, {x.id()})};
    described.axis = 1;
    return term(builder, apply(builder, described, {as_matrix(builder, x.id(), first)})).reshaped(x.shape());
}

value_id decompose_rms_norm(const call& node) {
    node.require_f32_stash();
    rms_norm described;
    described.axis = node.integer("axis");
    described.epsilon = node.real("epsilon");
    const data_type type = node.type(node.inputs[1]);
    value_list inputs = node.inputs;
    if (node.type(inputs[0]) != type) {
        for (value_id& id : inputs) id = cast(node.builder, id, data_type::f32);
    }
    return cast(node.builder, apply(node.builder, described, inputs), type);
}

/// Notes for docs/onnx-operators.md:
/// - GroupedMatMul: It multiplies by every group, and picks from the results.
/// - Conv: It takes floats, on 1 to 3 spatial axes. With `SAME_UPPER` and a stride above its kernel, it starts at the
///   first element, as in ONNX. ONNX Runtime's starts later.
/// - ConvTranspose: It takes floats, on 1 to 3 spatial axes. An `output_shape` beyond the unpadded size grows at the
///   end.
/// - MaxPool AveragePool LpPool: They take 1 to 3 spatial axes. `ceil_mode` also applies with `auto_pad` `VALID`.
///   `count_include_pad` does not count the part of a window that only `ceil_mode` adds, as in PyTorch and ONNX
///   Runtime.
/// - BatchNormalization: It takes floats. Training mode needs opset 14, and rank 2 or more.
/// - InstanceNormalization GroupNormalization LayerNormalization RMSNormalization LRN: They take floats. `stash_type`
///   must be 1.
/// - Softmax LogSoftmax: They take floats.
std::vector<operator_row> layer_operators() {
    const parameter x = in("X");
    const parameter dilations = attr("dilations", integers());
    const parameter filter = attr("kernel_shape", integers());
    const parameter window = required_attr("kernel_shape", integers());
    const parameter ceil_mode = attr("ceil_mode", 0).from(10);
    const parameter epsilon = attr("epsilon", 1e-5);
    const parameter stash_type = attr("stash_type", 1);
    return {
        {"CausalConvWithState",
         {in("input"), in("weight"), optional_in("bias"), optional_in("past_state"), attr("activation", "none"),
          attr("dilation", 1).from(29)},
         decompose_causal_convolution,
         2},
        {"GroupedMatMul",
         {in("input"), in("weights"), in("group_indices"), optional_in("bias"), attr("transB", 0)},
         decompose_grouped_product},
        {"MatMul", {in("A"), in("B")}, decompose_mat_mul},
        {"Gemm",
         {in("A"), in("B"), optional_in("C"), attr("alpha", 1.0), attr("beta", 1.0), attr("transA", 0),
          attr("transB", 0)},
         decompose_gemm},
        {"Conv", with_window({x, in("W"), optional_in("B"), dilations, filter, attr("group", 1)}), decompose_conv},
        {"ConvTranspose",
         with_window({x, in("W"), optional_in("B"), dilations, filter, attr("group", 1),
                      attr("output_padding", integers()), attr("output_shape", integers())}),
         decompose_conv_transpose},
        {"MaxPool", with_window({x, window, ceil_mode, dilations.from(10), attr("storage_order", 0)}),
         decompose_max_pool, 2},
        {"AveragePool", with_window({x, window, ceil_mode, dilations.from(19), attr("count_include_pad", 0)}),
         [](const call& node) { return apply(node.builder, pooling_of(node, true), node.inputs); }},
        {"LpPool", with_window({x, window, ceil_mode.from(18), dilations.from(18), attr("p", 2)}), decompose_lp_pool},
        {"GlobalLpPool", {x, attr("p", 2)}, decompose_lp_pool},
        global_pool("GlobalAveragePool", "mean"),
        global_pool("GlobalMaxPool", "max"),
        {"BatchNormalization",
         {x, in("scale"), in("B"), in("input_mean"), in("input_var"), epsilon, attr("momentum", 0.9),
          attr("spatial", 1).before(9), attr("training_mode", 0).from(14)},
         decompose_batch_norm,
         5},
        {"InstanceNormalization", {x, in("scale"), in("B"), epsilon}, decompose_instance_norm},
        {"GroupNormalization",
         {x, in("scale"), in("bias"), epsilon, required_attr("num_groups", 0), stash_type.from(21)},
         decompose_group_norm},
        {"LayerNormalization",
         {x, in("Scale"), optional_in("B"), attr("axis", -1), epsilon, stash_type},
         decompose_layer_norm,
         3},
        {"RMSNormalization", {x, in("scale"), attr("axis", -1), epsilon, stash_type}, decompose_rms_norm},
        {"LRN",
         {x, required_attr("size", 0), attr("alpha", 1e-4), attr("beta", 0.75), attr("bias", 1.0)},
         decompose_lrn},
        softmax_row("Softmax", false),
        softmax_row("LogSoftmax", true),
    };
}

} // namespace clgraft::primitives::onnx
