// pooling, and lrn, whose window slides along the channels.
#include "linear/lines.hpp"
#include "slab.hpp"
#include "window.hpp"

namespace clgraft::primitives {
namespace {

constexpr int64_t pooled_lanes = 256;

struct pool_work {
    /// The kernel's define.
    std::string form;
    window_axes axes;
    /// The elements that follow the spatial axes in memory.
    dim inner = 1;
    bool counts_padding = false;
    std::string indices = "none";
};

value_list pool(lowering& builder, value_id source, const tensor_layout& result, const pool_work& work) {
    const auto& [depth, height, width] = work.axes;
    unit_kernel kernel(builder, "pooling.cl", "unit_pooling");
    kernel.input("X", source).hooked_output("Y", result).define(work.form, 1);
    const bool is_maximum = work.form == "MAXIMUM";
    kernel.define("IDENTITY", is_maximum ? lowest_value(result.data_type) : "0");
    dim taps = 1;
    for (const window_axis& axis : work.axes) {
        kernel.ints({axis.input, axis.size, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end, axis.output});
        taps *= min(axis.size, axis.input);
    }
    if (!is_maximum && taps > 64) kernel.define("COMPENSATED", 1);

    dim jobs = result.count();
    dim share = 1;
    int64_t group = group_size(builder);
    if (is_cpu(builder) && work.indices == "none") {
        kernel.define("LANES", pooled_lanes);
        if (work.inner == 1) kernel.define("ALONG_WIDTH", 1);
        const dim run = max(work.inner == 1 ? width.output : work.inner, 1);
        jobs = jobs / run * ceil_div(run, pooled_lanes);
        share = jobs_per_item(builder, jobs, min(run, pooled_lanes) * taps);
        group = 1;
    }
    kernel.ints({work.inner, work.counts_padding ? 1 : 0, jobs, share});
    if (work.indices != "none") kernel.output("INDICES", {data_type::i64, result.shape, result.order});
    if (work.indices == "row_major") kernel.longs({height.input * width.input, width.input, 1});
    if (work.indices == "column_major") kernel.longs({1, depth.input, depth.input * height.input});
    return kernel.launch(ceil_div(jobs, share * group), group);
}

void check_modes(const pooling& described, const tensor_layout& input) {
    if (described.mode != "max" && described.mode != "average")
        refuse(R"(the mode is "max" or "average", not "{}")", described.mode);
    if (described.indices != "none" && described.indices != "row_major" && described.indices != "column_major")
        refuse(R"(indices is "none", "row_major" or "column_major", not "{}")", described.indices);
    if (described.mode == "average" && described.indices != "none") refuse("an average has no indices");
    if (described.mode == "average" && core::computed_as(input.data_type) != data_type::f32)
        refuse("an average takes f32, f16 or bf16, got {}", to_string(input));
    if (input.data_type == data_type::boolean) refuse("it takes numbers, got {}", to_string(input));
}

bool covers_input(const window_axis& axis) {
    return axis.size == axis.input && axis.span() == axis.input && axis.pad_begin == 0 && axis.output == 1;
}

window_axes window_of(const pooling& described, const tensor_layout& input) {
    const bool is_global = described.size.empty() && input.rank() > 2;
    return slide_window(described, input, is_global ? input.shape.part(2, input.rank()) : described.size,
                        described.ceil_mode);
}

/// What the windows' sums are raised to a power from, and that power.
std::pair<std::string, std::string> base_and_power(const lrn& described) {
    return {fmt::format("{} + {} * x0", finite_literal("bias", described.bias),
                        finite_literal("alpha", described.alpha / static_cast<double>(described.size))),
            finite_literal("beta", -described.beta)};
}

value_id pool_everything(const pooling& described, lowering& builder, value_id source) {
    reduction whole;
    whole.mode = described.mode == "max" ? "max" : "mean";
    whole.keep_dims = true;
    whole.axes.resize(builder.layout_of(source).rank() - 2);
    std::iota(whole.axes.begin(), whole.axes.end(), 2);
    return apply(builder, whole, {source});
}

} // namespace

layout_list infer(const pooling& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    check_modes(described, input);
    const window_axes axes = window_of(described, input);
    layout_list results{core::normalised({input.data_type, output_shape(input, input.shape[1], axes)})};
    if (described.indices != "none") results.emplace_back(data_type::i64, results.front().shape);
    return results;
}

value_list lower(const pooling& described, lowering& builder, const value_list& inputs, const layout_list& result) {
    const window_axes axes = window_of(described, builder.layout_of(inputs.front()));
    if (described.indices == "none" && std::all_of(axes.begin(), axes.end(), covers_input))
        return {pool_everything(described, builder, inputs.front())};

    const value_id source = dense_or_channels_last(builder, inputs.front());
    const tensor_layout input = builder.layout_of(source);
    const dim channels = input.shape[1];
    const tensor_layout output(input.data_type, result.front().shape, input.order);
    if (is_cpu(builder) && described.mode == "max" && described.indices == "none" &&
        input.data_type == data_type::f32 && !input.is_dense() && output.count() > 0 && input.count() > 0 &&
        output.count() / channels <= 2'000'000'000 && slides_along_lines(axes, channels))
        return {slide_along_lines(builder, source, {}, axes, output)};
    return pool(builder, source, output,
                {described.mode == "max" ? "MAXIMUM" : "AVERAGE", axes, input.is_dense() ? 1 : channels,
                 described.count_padding, described.indices});
}

tensor_layout infer(const lrn& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    const data_type type = common_float_type(builder, inputs);
    if (input.rank() < 2) refuse("it takes [batch, channels, ...], got {}", to_string(input.shape));
    if (described.size < 1) refuse("size must be at least 1, got {}", described.size);
    base_and_power(described);
    return {type, input.shape};
}

value_id lower(const lrn& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const value_id source = unpadded(builder, inputs.front());
    const tensor_layout input = builder.layout_of(source);
    const slab shape = slabs_of(input, one_axis(1, input.rank())).front();
    const dim before = min((described.size - 1) / 2, shape.length);
    const dim after = min(described.size / 2, shape.length);
    pool_work work{"SQUARES", {}, shape.inner};
    work.axes.back() = {shape.length, before + 1 + after, 1, 1, before, after, shape.length};
    const value_id sums = pool(builder, source, {data_type::f32, input.shape, input.order}, work).front();

    const auto [base, power] = base_and_power(described);
    // Unlike pow, exp and log vectorise on a CPU, but they need a positive base.
    const bool is_positive = described.bias > 0 && described.alpha >= 0 && described.beta != 0;
    const std::string code =
        is_positive ? fmt::format("x1 * exp({} * log({}))", power, base) : fmt::format("x1 * pow({}, {})", base, power);
    return builder.add(elementwise({}, {}, code, result.data_type), {sums, source});
}

} // namespace clgraft::primitives
