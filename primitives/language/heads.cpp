#include "language/heads.hpp"

namespace clgraft::primitives {
namespace {

void add_pitches(unit_kernel& kernel, const tensor_layout& described) {
    const dim_list pitches = described.pitches();
    kernel.longs({described.offset(), pitches[0], pitches[1], pitches[2]});
}

} // namespace

bool chooses_fused(lowering& builder, bool possible) {
    const bool is_asked_for = builder.is_selected("form", "decomposed");
    return builder.choose("form", {{"fused", possible}, {"decomposed", is_asked_for || !possible}}) == "fused";
}

dim_list heads_shape(const lowering& builder, value_id id, std::string_view what) {
    dim_list shape = builder.layout_of(id).shape;
    if (shape.size() != 4) refuse("{} must be [batch, heads, positions, size], got {}", what, to_string(shape));
    return shape;
}

void check_lengths(const lowering& builder, value_id id, const dim& batch) {
    const tensor_layout given = builder.layout_of(id);
    if ((given.data_type != data_type::i32 && given.data_type != data_type::i64) || given.shape != dim_list{batch})
        refuse("the lengths must be i32 or i64 of [{}], got {}", batch, to_string(given));
}

bool keeps_rest(const lowering& builder, value_id past_keys, const dim& total) {
    return builder.is_selected("cache", "in_place") && builder.layout_of(past_keys).shape[2] == total;
}

bool grow_in_place(const lowering& builder, const value_list& pasts, const dim& total) {
    return std::ranges::all_of(pasts, [&](value_id id) { return builder.grows_along(id, 2); }) ||
           keeps_rest(builder, pasts[0], total);
}

value_id with_whole_rows(lowering& builder, value_id id) {
    const tensor_layout described = builder.layout_of(id);
    return described.pitches().back() == 1 || described.shape.back() == 1 ? id : builder.arrange(id);
}

void add_heads(lowering& builder, unit_kernel& kernel, value_id input) {
    add_pitches(kernel.input("X", input), builder.layout_of(input));
}

void add_heads(unit_kernel& kernel, const tensor_layout& output, std::optional<value_id> start) {
    kernel.output("X", output);
    if (start) kernel.starting_as(*start);
    add_pitches(kernel, output);
}

unit_shares::unit_shares(const lowering& builder, const dim& units, const dim& elements) {
    if (is_cpu(builder)) {
        share = max(ceil_div(units, share_count(builder, units, max(elements / 4, 1))), 1);
    } else {
        group = std::min<int64_t>(64, static_cast<int64_t>(builder.device().max_work_group_size));
    }
    groups = ceil_div(units, share);
}

value_id part_of(lowering& builder, value_id source, int64_t axis, const dim& first, const dim& end) {
    slice part;
    part.axes = {axis};
    part.starts = builder.quote({first});
    part.ends = builder.quote({end});
    return apply(builder, part, {source});
}

value_id add_formula(lowering& builder, const std::string& code, const value_list& inputs, data_type type) {
    return builder.add(elementwise({}, {}, code, type), inputs, {});
}

} // namespace clgraft::primitives
