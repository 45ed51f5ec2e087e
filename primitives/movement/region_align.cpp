#include "inner_primitives.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {

tensor_layout infer(const region_align& described, const lowering& builder, const value_list& inputs) {
    return {common_float_type(builder, {inputs[0], inputs[1]}),
            {builder.layout_of(inputs[1]).shape[0], builder.layout_of(inputs[0]).shape[1], described.height,
             described.width}};
}

value_id lower(const region_align& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    if (result.count() == 0) return add_zeros(builder, result.data_type, result.shape);
    const dim_list images = builder.layout_of(inputs[0]).shape;
    const int64_t run = is_cpu(builder) ? 256 : 1;
    const int64_t group = items_per_group(builder);
    const dim jobs = result.shape[0] * described.height * described.width * ceil_div(images[1], run);
    unit_kernel kernel(builder, "region_align.cl", "unit_region_align");
    kernel.define("RUN", run)
        .define("HALF_PIXEL", described.is_half_pixel ? 1 : 0)
        .define("GREATEST", described.takes_greatest ? 1 : 0);
    kernel.input("X", builder.arrange(inputs[0], channels_last(4))).input("X", builder.arrange(inputs[1]));
    kernel.input("OWNERS", builder.arrange(inputs[2]))
        .hooked_output("Y", {data_type::f32, result.shape, channels_last(4)});
    kernel.longs({images[2], images[3], images[1], described.height, described.width, described.samples, jobs});
    const value_id made = kernel.argument(arg::f32(described.scale)).launch(ceil_div(jobs, group), group).front();
    return builder.arrange(made, channels_last(4), result.data_type);
}

} // namespace clgraft::primitives
