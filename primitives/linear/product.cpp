#include "linear/product.hpp"

namespace clgraft::primitives {
namespace {

/// The step that takes the middle of their type from bytes.
elementwise centring(const lowering& builder, value_id bytes, data_type type) {
    return elementwise({}, {}, builder.layout_of(bytes).data_type == data_type::u8 ? "x0 - 128" : "x0", type);
}

} // namespace

value_id batch_table(lowering& builder, const product& wanted) {
    dim_list table;
    for (const product::member& member : wanted.batch)
        table.insert(table.end(), {wanted.a.offsets[member.a], wanted.b.offsets[member.b], member.output});
    return builder.add_elements({data_type::i64, {table.size()}}, table);
}

dim total_depth(const product& wanted) { return wanted.depth * (wanted.window ? tap_count(*wanted.window) : 1); }

bool packs(const lowering& builder, data_type type) {
    return is_cpu(builder) && core::computed_as(type) == data_type::f32;
}

bool multiplies_bytes(const lowering& builder, const dim& channels, const dim& taps) {
    return is_cpu(builder) ? channels * taps <= max_byte_depth : channels % 4 == 0;
}

value_id sum_bytes(lowering& builder, value_list inputs, const axis_order& a_order, const axis_order& b_order,
                   const std::function<value_id(const value_list&)>& sum,
                   const std::function<value_id(value_id)>& totals_of) {
    if (is_cpu(builder)) return sum(inputs);
    const auto centred = [&](value_id id, const axis_order& order) {
        return builder.add(centring(builder, id, data_type::i8), {id}, order);
    };
    inputs = {centred(inputs[0], a_order), centred(inputs[1], b_order), centred(inputs[2], {})};
    const value_id totals = totals_of(builder.add(elementwise({}, {}, "x0", data_type::i32), {inputs[1]}));
    return builder.add(elementwise({}, {}, "(int)((uint)x0 - (uint)x1 * (uint)x2)"), {sum(inputs), totals, inputs[2]});
}

value_list centred_bytes(lowering& builder, const value_list& inputs, data_type type) {
    return {builder.add(elementwise({}, {}, "x0 - x1", type), {inputs[0], inputs[2]}),
            builder.add(centring(builder, inputs[1], type), {inputs[1]})};
}

value_id multiply(lowering& builder, product wanted) {
    // Kernels round their counts up to whole tiles, in int.
    if (const dim longest = max(max(wanted.rows, wanted.columns), total_depth(wanted)); longest > 2'000'000'000)
        core::fail(status::unsupported, "a side of its matrices has {} elements; the most is 2e9", longest);
    const bool on_cpu = wanted.a_zero ? is_cpu(builder) : packs(builder, wanted.output.data_type);
    const auto has_floats = [&](const matrices& side) {
        return builder.layout_of(side.tensor).data_type == data_type::f32;
    };
    // The first convolution of an image would gain nothing.
    const bool is_shallow = wanted.window && wanted.depth <= 4;
    if (narrows_products(builder) && !is_shallow && has_floats(wanted.a) && has_floats(wanted.b)) {
        const data_type narrow = builder.setup().precision;
        std::vector<core::option> options{{"rounded"}, {"pairs"}};
        if (builder.device().supports_bf16) std::swap(options[0], options[1]);
        if (on_cpu && narrow == data_type::bf16 && builder.choose("bf16_product", options) == "pairs")
            return multiply_in_pairs(builder, wanted);
        wanted.a_filter.reset();
        for (matrices* side : {&wanted.a, &wanted.b}) side->tensor = retyped(builder, side->tensor, narrow);
        if (on_cpu) wanted.a.tensor = retyped(builder, wanted.a.tensor, data_type::f32);
    }
    return on_cpu ? multiply_in_panels(builder, wanted) : multiply_on_gpu(builder, wanted);
}

bool narrows_products(const lowering& builder) {
    return builder.setup().precision == data_type::f16 || builder.setup().precision == data_type::bf16;
}

value_id retyped(lowering& builder, value_id tensor, data_type type) {
    tensor_layout stored = builder.layout_of(tensor);
    stored.data_type = type;
    return builder.convert(tensor, stored);
}

} // namespace clgraft::primitives
