#include "inner_primitives.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {

tensor_layout infer(const random_numbers& described, const lowering& /*builder*/, const value_list& /*inputs*/) {
    return core::normalised({data_type::f32, described.shape});
}

value_id lower(const random_numbers& described, lowering& builder, const value_list& /*inputs*/,
               const tensor_layout& result) {
    const int64_t run = is_cpu(builder) ? 1024 : 1;
    const int64_t group = items_per_group(builder);
    unit_kernel kernel(builder, "random_numbers.cl", "unit_random_numbers");
    kernel.define("RUN", run).define("NORMAL", described.are_normal ? 1 : 0).hooked_output("Y", result);
    kernel_argument number = arg::u64(0);
    number.name = core::run_number_parameter;
    kernel.longs({result.count()}).argument({arg::u64(0), described.seed >> 1U}).argument(number);
    return kernel.launch(ceil_div(result.count(), run * group), group).front();
}

} // namespace clgraft::primitives
