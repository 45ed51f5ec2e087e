#include "inner_primitives.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {

layout_list infer(const recurrence& /*described*/, const lowering& builder, const value_list& inputs) {
    const tensor_layout state(data_type::f32, builder.layout_of(inputs[4]).shape);
    return {{data_type::f32, dim_list{builder.layout_of(inputs[0]).shape[0]}.append(state.shape)}, state, state};
}

value_list lower(const recurrence& described, lowering& builder, const value_list& inputs, const layout_list& result) {
    if (result[0].count() == 0) {
        const value_id state = add_zeros(builder, data_type::f32, result[1].shape);
        return {add_zeros(builder, data_type::f32, result[0].shape), state, state};
    }
    const dim_list& shape = result[0].shape;
    const int64_t directions = shape[1].value();
    const int64_t group = items_per_group(builder);
    // CUDA gives no more to arrays of a fixed size.
    const uint64_t room = std::min<uint64_t>(builder.device().local_memory_bytes, is_cpu(builder) ? 1 << 30 : 48 << 10);
    if (const int64_t most = static_cast<int64_t>(room / sizeof(float)) / (described.gates + 2); shape[3] > most)
        core::fail(status::unsupported, "the device's local memory holds {} hidden units, and it has {}", most,
                   shape[3]);
    unit_kernel kernel(builder, "recurrence.cl", "unit_recurrence");
    kernel.define("GATES", described.gates).define("UNITS", shape[3].value()).define("DIRECTIONS", directions);
    kernel.define("GROUP", group).define("VARIANT", described.is_variant ? 1 : 0);
    kernel.define("BACKWARDS", described.reverses ? directions - 1 : -1)
        .define("LIMIT", float_literal(described.limit));
    const size_t each = described.functions.size() / static_cast<size_t>(directions);
    for (size_t i = 0; i < 3; ++i) {
        const size_t own = std::min(i, each - 1);
        kernel.define(fmt::format("FUNCTION_{}", i),
                      fmt::format("(direction == 0 ? ({}) : ({}))", described.functions[own],
                                  described.functions[described.functions.size() - each + own]));
    }
    for (size_t i = 0; i < inputs.size(); ++i) kernel.input(i == 3 ? "LENGTHS" : "X", builder.arrange(inputs[i]));
    for (const tensor_layout& output : result) kernel.output("X", output);
    kernel.argument(arg::fault("the sequence length {} is negative, or more than the input's steps"));
    return kernel.ints({shape[0], shape[2]}).launch(directions * shape[2], group);
}

} // namespace clgraft::primitives
