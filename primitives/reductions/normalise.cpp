// Softmax and the normalisations. Rows that lie together take one kernel. Anything else takes passes of reduce.cl and
// an elementwise step. Scale and bias are mostly such a step too, which runs in the store hook.
#include "linear/one_row.hpp"
#include "reduce.hpp"

namespace clgraft::primitives {
namespace {

/// Whether to use normalise_rows.cl. A few long rows would leave most of the device idle there.
bool chooses_rows(lowering& builder, const slab& shape) {
    // Its sums would drift beyond this.
    const int64_t longest = is_cpu(builder) ? 1 << 17 : 256 * group_size(builder);
    const core::option rows{"rows", shape.inner == 1 && shape.length <= longest};
    const core::option passes{"passes"};
    const bool is_idle = shape.length > longest / 4 && shape.outer < builder.device().compute_units;
    return builder.choose("normalise", is_idle ? std::vector{passes, rows} : std::vector{rows, passes}) == rows.name;
}

struct row_work {
    /// The kernel's define.
    std::string form;
    data_type result;
    double epsilon = 0;
    /// If not zero, the elements that share an operand of the steps that follow.
    dim segment = 0;
    /// Of the mean and the reciprocal deviation, if they are wanted.
    std::optional<tensor_layout> statistics = {};
    /// The scale and perhaps the bias, where the kernel applies them: see `keeps_affine`.
    value_list affine = {};
};

/// Whether the kernel for a GPU should keep these inputs' scale and bias in registers, for all the rows that it takes.
bool keeps_affine(const lowering& builder, const value_list& inputs, const slab& shape) {
    const auto is_one_row = [&](value_id id) {
        const tensor_layout given = builder.layout_of(id);
        return given.rank() > 0 && given.shape.back() == shape.length && given.count() == shape.length;
    };
    return !is_cpu(builder) && inputs.size() > 1 && builder.layout_of(inputs[0]).shape.back() == shape.length &&
           std::all_of(inputs.begin() + 1, inputs.end(), is_one_row) && shape.length <= 16 * group_size(builder);
}

value_list normalise_rows(lowering& builder, value_id source, const slab& shape, const row_work& work) {
    const tensor_layout input = builder.layout_of(source);
    unit_kernel kernel(builder, "normalise_rows.cl", "unit_normalise");
    kernel.define(work.form, 1).input("X", source).hooked_output("Y", {work.result, input.shape, input.order});
    if (work.statistics) kernel.output("MEANS", *work.statistics).output("SCALES", *work.statistics);
    for (size_t i = 0; i < work.affine.size(); ++i)
        kernel.input(i == 0 ? "FACTORS" : "BIASES", builder.arrange(work.affine[i]));
    const int64_t group = items_per_group(builder);
    dim share;
    dim turns = 1;
    if (is_cpu(builder)) {
        share = jobs_per_item(builder, shape.outer, shape.length);
        kernel.define("BUFFER", 4096);
        if (input.data_type == data_type::f16) kernel.define("FROM_HALF", 1);
        if (input.data_type == data_type::bf16) kernel.define("FROM_BFLOAT", 1);
    } else {
        const int64_t held = shape.length <= 8 * group ? 8 : shape.length <= 16 * group ? 16 : 32;
        share = group / power_of_two_within(min(group, 2 * ceil_div(shape.length, held) - 1));
        // Longer lives read the scale and the bias less often, but each unit still needs several groups.
        if (!work.affine.empty()) turns = clamp(shape.outer / (share * 4 * builder.device().compute_units), 1, 32);
        add_teams(builder, kernel, group).define("HELD", held).define("LONG", shape.length > held * group ? 1 : 0);
    }
    kernel.argument(arg::f32(work.epsilon)).longs({shape.outer});
    kernel.ints({shape.length, work.segment > 1 ? work.segment : shape.length, share, turns});
    return kernel.launch(ceil_div(shape.outer, share * turns), group);
}

value_id add_snippet(lowering& builder, const std::string& code, const value_list& inputs,
                     data_type type = data_type::f32) {
    return builder.add(elementwise({}, {}, code, type), inputs);
}

std::string epsilon_literal(double epsilon) {
    if (epsilon < 0) refuse("epsilon must not be negative, got {}", epsilon);
    return finite_literal("epsilon", epsilon);
}

/// Each input may be f32, f16 or bf16. The result is like the first.
tensor_layout like_first(const lowering& builder, const value_list& inputs) {
    for (const value_id id : inputs) common_float_type(builder, {id});
    const tensor_layout first = builder.layout_of(inputs.front());
    return {first.data_type, first.shape};
}

/// The mean is centre + shift, of which the second is what the first lost in rounding.
struct statistics {
    value_id centre;
    value_id shift;
    value_id scale;
};

statistics statistics_from(lowering& builder, value_id centre, const moments& about, const std::string& epsilon) {
    const std::string code = "const float variance = x0 - x1 * x1;"
                             "return 1 / sqrt((variance < 0 ? 0 : variance) + " +
                             epsilon + ");";
    return {centre, about.first, add_snippet(builder, code, {about.second, about.first})};
}

/// `found` is flat, and lies as `kept`. Views end a fused group, so it is not worked out again for each element.
value_id standardise(lowering& builder, value_id source, const statistics& found, const tensor_layout& kept,
                     data_type type) {
    value_list operands{source};
    for (const value_id flat : {found.centre, found.shift, found.scale})
        operands.push_back(unflatten(builder, flat, kept));
    const tensor_layout input = builder.layout_of(source);
    return builder.add(elementwise({}, {}, "(x0 - x1 - x2) * x3", type), operands, input.order);
}

/// With a scale to come, the result stays in f32, so that it is rounded once.
data_type unscaled_type(const lowering& builder, const value_list& inputs) {
    return inputs.size() > 1 ? data_type::f32 : builder.layout_of(inputs.front()).data_type;
}

/// Applies the scale and bias that follow input 0, if there are any.
value_id scale_and_shift(lowering& builder, value_id normalised, value_list inputs) {
    if (inputs.size() == 1) return normalised;
    const data_type type = builder.layout_of(inputs.front()).data_type;
    inputs.front() = normalised;
    return add_snippet(builder, inputs.size() == 2 ? "x0 * x1" : "x0 * x1 + x2", inputs, type);
}

/// normalise_rows, with the scale and bias that follow input 0.
value_list normalise_and_scale(lowering& builder, value_id source, const slab& shape, row_work work,
                               const value_list& inputs) {
    if (keeps_affine(builder, inputs, shape)) {
        work.affine.assign(inputs.begin() + 1, inputs.end());
        work.result = builder.layout_of(source).data_type;
    }
    value_list results = normalise_rows(builder, source, shape, work);
    if (work.affine.empty()) results.front() = scale_and_shift(builder, results.front(), inputs);
    return results;
}

/// For a normalisation over the last axes, whose other inputs broadcast to the first.
tensor_layout infer_over_last_axes(const lowering& builder, const value_list& inputs, int64_t axis, double epsilon) {
    tensor_layout result = like_first(builder, inputs);
    epsilon_literal(epsilon);
    for (size_t i = 1; i < inputs.size(); ++i) {
        const dim_list own = builder.layout_of(inputs[i]).shape;
        if (!broadcasts_to(own, result.shape))
            refuse("input {} is {}, which does not broadcast to {}", i, to_string(own), to_string(result.shape));
    }
    checked_axis(axis, result.rank());
    return result;
}

/// For one whose other inputs have an element for each channel.
tensor_layout infer_by_channel(const lowering& builder, const value_list& inputs, double epsilon) {
    tensor_layout result = like_first(builder, inputs);
    if (result.rank() < 2) refuse("it takes [batch, channels, ...], got {}", to_string(result.shape));
    for (size_t i = 1; i < inputs.size(); ++i) {
        if (const dim_list own = builder.layout_of(inputs[i]).shape; own != dim_list{result.shape[1]}) {
            refuse("input {} must be [{}], one for each channel of {}, got {}", i, result.shape[1],
                   to_string(result.shape), to_string(own));
        }
    }
    epsilon_literal(epsilon);
    return result;
}

/// The inputs, with those after the first shaped so that they broadcast along its channels.
value_list per_channel(lowering& builder, value_list inputs) {
    dim_list shape(builder.layout_of(inputs.front()).rank() - 1, 1);
    for (size_t i = 1; i < inputs.size(); ++i) {
        shape.front() = builder.layout_of(inputs[i]).shape.front();
        inputs[i] = builder.reshape(inputs[i], shape);
    }
    return inputs;
}

/// A tensor in which the axes that are normalised together make one slab.
struct gathered {
    value_id source;
    slab shape;
    /// Of f32, with one element in the place of those axes.
    tensor_layout kept;
};

gathered gather_axes(lowering& builder, value_id source, const axis_set& axes) {
    const bool is_scattered = slabs_of(builder.layout_of(source), axes).size() > 1;
    source = is_scattered ? builder.arrange(source) : unpadded(builder, source);
    const tensor_layout input = builder.layout_of(source);
    return {source, slabs_of(input, axes).front(), reduced_layout(input, axes, true, data_type::f32)};
}

gathered gather_last_axes(lowering& builder, const value_list& inputs, int64_t first) {
    const size_t rank = builder.layout_of(inputs.front()).rank();
    return gather_axes(builder, inputs.front(), axes_from(checked_axis(first, rank), rank));
}

value_id mean_of(lowering& builder, value_id source, const slab& shape, reducer how = reducer::sum) {
    return reduce(builder, source, shape, how, flat_results(shape), {shape.length});
}

/// Each element of a flat tensor, several times in a row.
value_id repeated(lowering& builder, value_id flat, int64_t times) {
    if (times == 1) return flat;
    const dim count = builder.layout_of(flat).count();
    const value_id width = add_zeros(builder, data_type::u8, {times});
    const value_id wide = builder.add(elementwise({}, {}, "x0"), {builder.reshape(flat, {count, 1}), width}, {});
    return builder.reshape(wide, {count * times});
}

/// Channels are reduced one by one, which suits both orders, and then `together` at a time.
value_id normalise_channels(lowering& builder, const value_list& given, int64_t together, double epsilon) {
    const data_type type = unscaled_type(builder, given);
    const std::string epsilon_text = epsilon_literal(epsilon);
    const size_t rank = builder.layout_of(given.front()).rank();
    const gathered x = gather_axes(builder, dense_or_channels_last(builder, given.front()), axes_from(2, rank));
    const slab groups{x.shape.outer * x.shape.inner / together, together, 1};
    const slab rows{groups.outer, together * x.shape.length, x.shape.inner};
    if (chooses_rows(builder, rows)) {
        const row_work work{"STANDARD", type, epsilon, x.shape.length};
        return scale_and_shift(builder, normalise_rows(builder, x.source, rows, work).front(), given);
    }
    const auto of_groups = [&](value_id flat) {
        return together == 1 ? flat : repeated(builder, mean_of(builder, flat, groups), together);
    };
    const value_id centre = of_groups(mean_of(builder, x.source, x.shape));
    const moments each = moments_about(builder, x.source, x.shape, centre);
    const statistics found =
        statistics_from(builder, centre, {of_groups(each.first), of_groups(each.second)}, epsilon_text);
    return scale_and_shift(builder, standardise(builder, x.source, found, x.kept, type), given);
}

/// For f64, and for logarithms: the other kernels here compute in f32, and do not count the maxima apart.
value_id softmax_in_steps(const softmax& described, lowering& builder, value_id x) {
    const auto along_axis = [&](const char* mode, value_id source) {
        reduction each;
        each.mode = mode;
        each.axes = {described.axis};
        each.keep_dims = true;
        return apply(builder, each, {source});
    };
    const value_id greatest = along_axis("max", x);
    const data_type type = builder.layout_of(x).data_type;
    const auto sum_of = [&](const char* code) {
        return along_axis("sum", add_snippet(builder, code, {x, greatest}, core::computed_as(type)));
    };
    if (!described.log) return add_snippet(builder, "exp(x0 - x1) / x2", {x, greatest, sum_of("exp(x0 - x1)")}, type);
    const value_id shift =
        add_snippet(builder, "log1p(x0 + (x1 - 1))", {sum_of("x0 == x1 ? x0 - x1 : exp(x0 - x1)"), sum_of("x0 == x1")},
                    core::computed_as(type));
    return add_snippet(builder, "x0 - x1 - x2", {x, greatest, shift}, type);
}

} // namespace

tensor_layout infer(const softmax& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout x = builder.layout_of(inputs.front());
    if (!is_floating(x.data_type)) refuse("it takes floats, got {}", to_string(x));
    checked_axis(described.axis, x.rank());
    return {x.data_type, x.shape};
}

value_id lower(const softmax& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const data_type type = result.data_type;
    if (type == data_type::f64) return softmax_in_steps(described, builder, inputs.front());
    const gathered x =
        gather_axes(builder, inputs.front(), one_axis(described.axis, builder.layout_of(inputs.front()).rank()));
    if (chooses_rows(builder, x.shape))
        return normalise_rows(builder, x.source, x.shape, {described.log ? "LOG_SOFTMAX" : "SOFTMAX", type}).front();
    if (described.log) return softmax_in_steps(described, builder, inputs.front());
    const tensor_layout flat = flat_results(x.shape);
    const value_id greatest = reduce(builder, x.source, x.shape, reducer::greatest, flat);
    const value_id sum = reduce(builder, x.source, x.shape, reducer::sum_of_exponentials, flat, {1, greatest});
    const value_id factor = add_snippet(builder, "1 / x0", {sum});
    return add_snippet(builder, "exp(x0 - x1) * x2",
                       {x.source, unflatten(builder, greatest, x.kept), unflatten(builder, factor, x.kept)}, type);
}

layout_list infer(const layer_norm& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout result = infer_over_last_axes(builder, inputs, described.axis, described.epsilon);
    if (!described.statistics) return {result};
    const axis_set axes = axes_from(checked_axis(described.axis, result.rank()), result.rank());
    const tensor_layout kept(data_type::f32, reduced_layout(result, axes, true, data_type::f32).shape);
    return {result, kept, kept};
}

value_list lower(const layer_norm& described, lowering& builder, const value_list& inputs,
                 const layout_list& /*result*/) {
    const data_type type = unscaled_type(builder, inputs);
    const std::string epsilon = epsilon_literal(described.epsilon);
    const gathered x = gather_last_axes(builder, inputs, described.axis);
    if (chooses_rows(builder, x.shape)) {
        row_work work{"STANDARD", type, described.epsilon};
        if (described.statistics) work.statistics = x.kept;
        return normalise_and_scale(builder, x.source, x.shape, work, inputs);
    }
    const value_id centre = mean_of(builder, x.source, x.shape);
    const statistics found =
        statistics_from(builder, centre, moments_about(builder, x.source, x.shape, centre), epsilon);
    value_list results{standardise(builder, x.source, found, x.kept, type)};
    if (described.statistics) {
        results.push_back(unflatten(builder, add_snippet(builder, "x0 + x1", {centre, found.shift}), x.kept));
        results.push_back(unflatten(builder, found.scale, x.kept));
    }
    results.front() = scale_and_shift(builder, results.front(), inputs);
    return results;
}

tensor_layout infer(const rms_norm& described, const lowering& builder, const value_list& inputs) {
    return infer_over_last_axes(builder, inputs, described.axis, described.epsilon);
}

value_id lower(const rms_norm& described, lowering& builder, const value_list& inputs,
               const tensor_layout& /*result*/) {
    const data_type type = unscaled_type(builder, inputs);
    const std::string epsilon = epsilon_literal(described.epsilon);
    const gathered x = gather_last_axes(builder, inputs, described.axis);
    if (chooses_rows(builder, x.shape)) {
        const row_work work{"RMS", type, described.epsilon};
        const value_id result = normalise_and_scale(builder, x.source, x.shape, work, inputs).front();
        if (inputs.size() == 2 && checked_axis(described.axis, x.kept.rank()) + 1 == x.kept.rank())
            builder.set_origin(result, row_origin{row_origin::step::rms_norm, inputs[0], inputs[1], described.epsilon});
        return result;
    }
    const value_id square = mean_of(builder, x.source, x.shape, reducer::sum_of_squares);
    const value_id scale = unflatten(builder, add_snippet(builder, "1 / sqrt(x0 + " + epsilon + ")", {square}), x.kept);
    return scale_and_shift(builder, add_snippet(builder, "x0 * x1", {x.source, scale}, type), inputs);
}

tensor_layout infer(const group_norm& described, const lowering& builder, const value_list& inputs) {
    tensor_layout result = infer_by_channel(builder, inputs, described.epsilon);
    if (described.groups < 1 || result.shape[1] % described.groups != 0)
        refuse("groups must divide the {} channels, got {}", result.shape[1], described.groups);
    return result;
}

value_id lower(const group_norm& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const int64_t together = max(result.shape[1] / described.groups, 1).value();
    return normalise_channels(builder, per_channel(builder, inputs), together, described.epsilon);
}

tensor_layout infer(const instance_norm& described, const lowering& builder, const value_list& inputs) {
    return infer_by_channel(builder, inputs, described.epsilon);
}

value_id lower(const instance_norm& described, lowering& builder, const value_list& inputs,
               const tensor_layout& /*result*/) {
    return normalise_channels(builder, per_channel(builder, inputs), 1, described.epsilon);
}

tensor_layout infer(const batch_norm& described, const lowering& builder, const value_list& inputs) {
    return infer_by_channel(builder, inputs, described.epsilon);
}

value_id lower(const batch_norm& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const data_type type = result.data_type;
    const value_list shaped = per_channel(builder, inputs);
    const std::string code = "x0 / sqrt(x1 + " + epsilon_literal(described.epsilon) + ")";
    const value_id factor =
        builder.reshape(add_snippet(builder, code, {inputs[1], inputs[4]}), builder.layout_of(shaped[1]).shape);
    return add_snippet(builder, "(x0 - x1) * x2 + x3", {shaped[0], shaped[3], factor, shaped[2]}, type);
}

} // namespace clgraft::primitives
