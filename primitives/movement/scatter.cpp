#include "inner_primitives.hpp"
#include "reductions/slab.hpp"

namespace clgraft::primitives {
namespace {

/// In terms of the old value a and the new one b. Integers wrap, and NaN spreads.
std::string joining_source(const std::string& reduction, data_type type) {
    const bool is_flag = type == data_type::boolean;
    const std::string first = is_floating(type) ? "a" : "(ulong)a";
    if (reduction == "add") return is_flag ? "(a | b)" : "(" + first + " + b)";
    if (reduction == "mul") return "(" + first + " * b)";
    return fmt::format("(a {} b{} ? a : b)", reduction == "max" ? '>' : '<', is_floating(type) ? " || a != a" : "");
}

} // namespace

tensor_layout infer(const scatter& /*described*/, const lowering& builder, const value_list& inputs) {
    return {common_type(builder, {inputs[0], inputs[2]}), builder.layout_of(inputs[0]).shape};
}

value_id lower(const scatter& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const dim_list shape = builder.layout_of(inputs[2]).shape;
    if (shape.product() == 0 || result.count() == 0) return inputs[0];
    unit_kernel kernel(builder, "scatter.cl", "unit_scatter");
    kernel.input("POSITIONS", builder.arrange(inputs[1]));
    if (described.reduction == "none") {
        kernel.input_bits(builder.arrange(inputs[2])).output_bits(result).define("Y_TYPE", "BITS");
    } else {
        kernel.input("Y", builder.arrange(inputs[2])).output("Y", result);
        kernel.define("JOINED", joining_source(described.reduction, result.data_type));
    }
    const dim jobs = shape[0] * shape[2];
    const dim share = jobs_per_item(builder, jobs, shape[1]);
    const int64_t group = items_per_group(builder);
    kernel.starting_as(builder.arrange(inputs[0])).longs({result.count(), shape[1], shape[2], jobs, share});
    return kernel.launch(ceil_div(jobs, share * group), group).front();
}

} // namespace clgraft::primitives
