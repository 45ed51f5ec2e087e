#include "linear/one_row.hpp"

namespace clgraft::primitives {

void note_product(lowering& builder, value_id result, value_id a, value_id b) {
    using enum row_origin::step;
    for (const auto& [known, other] : {std::pair(a, b), std::pair(b, a)}) {
        const std::optional<row_origin> origin = builder.origin_of<row_origin>(known);
        if (origin && origin->what == sigmoid && origin->x == other)
            builder.set_origin(result, row_origin{swish, other});
        if (origin && origin->what == swish) builder.set_origin(result, row_origin{gated, origin->x, other});
    }
}

void add_row(lowering& builder, unit_kernel& kernel, value_id rows, const dim& length) {
    // As in one_row.h.
    constexpr int64_t longest = 1 << 14;
    const auto is_one_row = [&](value_id id) {
        const tensor_layout given = builder.layout_of(id);
        return given.data_type == data_type::f32 && given.count() == length && given.rank() > 0 &&
               given.shape.back() == length && given.pitches().back() == 1;
    };
    const row_origin origin = builder.origin_of<row_origin>(rows).value_or(row_origin{row_origin::step::sigmoid});
    const bool is_worked_out = origin.what <= row_origin::step::gated && is_one_row(rows) && is_one_row(origin.x) &&
                               is_one_row(origin.factor) && length <= longest && length % 16 == 0;
    kernel.define("ROW_STEP", is_worked_out ? static_cast<int64_t>(origin.what) : 0);
    for (const value_id id : {origin.x, origin.factor})
        kernel.input("A", is_worked_out ? id : rows).longs({is_worked_out ? builder.layout_of(id).offset() : 0});
    kernel.argument(arg::f32(is_worked_out ? origin.epsilon : 0));
}

} // namespace clgraft::primitives
