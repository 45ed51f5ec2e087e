#include "slab.hpp"

namespace clgraft::primitives {
namespace {

/// A long axis is cut into parts, each of which starts from the running sum of the totals before it.
value_id scan(lowering& builder, value_id source, const slab& shape, bool exclusive, bool reverse) {
    const tensor_layout input = builder.layout_of(source);

    const int64_t piece = is_cpu(builder) ? 1024 : 128;
    const dim parts = ceil_div(shape.length, piece);
    const dim jobs = shape.outer * parts * shape.inner;
    const auto launch = [&](unit_kernel& kernel, const tensor_layout& result) {
        const dim share = jobs_per_item(builder, jobs, min(piece, shape.length));
        const int64_t group = items_per_group(builder);
        kernel.hooked_output("Y", result).define("ACCUMULATOR", accumulator_name(input.data_type));
        kernel.longs({shape.length, shape.inner, parts, jobs}).ints({piece, share, exclusive ? 1 : 0, reverse ? 1 : 0});
        return kernel.launch(ceil_div(jobs, share * group), group).front();
    };
    unit_kernel sums(builder, "cumulative_sum.cl", "unit_cumulative_sum");
    sums.input("X", source);
    if (parts > 1) {
        unit_kernel totals = sums;
        const value_id each = launch(totals.define("TOTALS", 1), {sum_type(input.data_type), {jobs}});
        sums.input("CARRIES", scan(builder, each, {shape.outer, parts, shape.inner}, true, false));
    }
    return launch(sums, input);
}

} // namespace

tensor_layout infer(const cumulative_sum& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout input = builder.layout_of(inputs.front());
    if (input.data_type == data_type::boolean) refuse("it takes numbers, got {}", to_string(input));
    checked_axis(described.axis, input.rank());
    return {input.data_type, input.shape};
}

value_id lower(const cumulative_sum& described, lowering& builder, const value_list& inputs,
               const tensor_layout& /*result*/) {
    const value_id source = unpadded(builder, inputs.front());
    const tensor_layout input = builder.layout_of(source);
    const slab shape = slabs_of(input, one_axis(described.axis, input.rank())).front();
    return scan(builder, source, shape, described.exclusive, described.reverse);
}

} // namespace clgraft::primitives
