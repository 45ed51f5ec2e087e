// The kernels that pick elements by their values.
#include "inner_primitives.hpp"
#include "reductions/slab.hpp"

namespace clgraft::primitives {

layout_list infer(const top_positions& described, const lowering& builder, const value_list& inputs) {
    const tensor_layout x = builder.layout_of(inputs[0]);
    return {{data_type::i64, {x.shape[0], described.count}}, {x.data_type, {x.shape[0], described.count, x.shape[2]}}};
}

value_list lower(const top_positions& described, lowering& builder, const value_list& inputs,
                 const layout_list& result) {
    if (result[0].count() == 0)
        return {add_zeros(builder, data_type::i64, result[0].shape),
                add_zeros(builder, result[1].data_type, result[1].shape)};
    const dim_list shape = builder.layout_of(inputs[0]).shape;
    const dim share = jobs_per_item(builder, shape[0], shape[1]);
    const int64_t group = items_per_group(builder);
    unit_kernel kernel(builder, "top_positions.cl", "unit_top_positions");
    kernel.input("X", builder.arrange(inputs[0])).output("Y", result[0]).output("X", result[1]);
    kernel.define("GREATEST", described.greatest ? 1 : 0);
    kernel.define("WIDTH", shape[2] == 1 ? "1" : "width");
    kernel.longs({shape[0], shape[1], shape[2], described.count, share});
    return kernel.launch(ceil_div(shape[0], share * group), group);
}

layout_list infer(const true_places& /*described*/, const lowering& builder, const value_list& inputs) {
    const tensor_layout flags = builder.layout_of(inputs[0]);
    return {{data_type::i64, {flags.count(), flags.rank()}}, {data_type::i64, {}}};
}

value_list lower(const true_places& /*described*/, lowering& builder, const value_list& inputs,
                 const layout_list& result) {
    const tensor_layout flags = builder.layout_of(inputs[0]);
    if (flags.count() == 0)
        return {add_zeros(builder, data_type::i64, result[0].shape), add_zeros(builder, data_type::i64, {})};
    const int64_t group = items_per_group(builder);
    unit_kernel kernel(builder, "true_places.cl", "unit_true_places");
    kernel.define("GROUP", group).define("RANK", static_cast<int64_t>(flags.rank()));
    kernel.input("FLAGS", builder.arrange(inputs[0]))
        .input("SIZES", builder.add_elements({data_type::i64, {flags.rank()}}, flags.shape));
    return kernel.output("Y", result[0]).output("Y", result[1]).longs({flags.count()}).launch(1, group);
}

tensor_layout infer(const suppression& described, const lowering& builder, const value_list& inputs) {
    return {data_type::i64, builder.layout_of(inputs[1]).shape.part(0, 2).append({described.most})};
}

value_id lower(const suppression& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    if (result.count() == 0) return add_zeros(builder, result.data_type, result.shape);
    const dim_list shape = builder.layout_of(inputs[1]).shape;
    unit_kernel kernel(builder, "suppression.cl", "unit_suppression");
    kernel.define("CENTRED", described.are_centred ? 1 : 0).define("HAS_FLOOR", inputs.size() > 3 ? 1 : 0);
    for (const value_id id : {inputs[0], inputs[1], inputs[2], inputs.back()}) kernel.input("X", builder.arrange(id));
    kernel.output("Y", result).output("Y", {data_type::i64, shape}).writes_only(0);
    kernel.output("X", {data_type::f32, {result.count(), 4}}).writes_only(0);
    return kernel.longs({shape[1], shape[2], described.most}).launch(shape[0] * shape[1], 1).front();
}

} // namespace clgraft::primitives
