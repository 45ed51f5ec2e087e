#include "inner_primitives.hpp"
#include "reductions/slab.hpp"

namespace clgraft::primitives {

tensor_layout infer(const top_positions& described, const lowering& builder, const value_list& inputs) {
    return {data_type::i64, {builder.layout_of(inputs[0]).shape[0], described.count}};
}

value_id lower(const top_positions& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    if (result.count() == 0) return add_zeros(builder, result.data_type, result.shape);
    const dim_list shape = builder.layout_of(inputs[0]).shape;
    const dim share = is_cpu(builder) ? cpu_share(builder, shape[0], shape[1]) : 1;
    const int64_t group = is_cpu(builder) ? 1 : group_size(builder);
    unit_kernel kernel(builder, "top_positions.cl", "unit_top_positions");
    kernel.input("X", builder.arrange(inputs[0])).output("Y", result).define("GREATEST", described.greatest ? 1 : 0);
    kernel.longs({shape[0], shape[1], described.count, share});
    return kernel.launch(ceil_div(shape[0], share * group), group).front();
}

} // namespace clgraft::primitives
