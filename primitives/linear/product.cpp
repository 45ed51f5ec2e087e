#include "linear/product.hpp"

#include "linear/one_row.hpp"

namespace clgraft::primitives {
namespace {

// As in product_packed.cl.
constexpr int64_t strip = 6;
constexpr int64_t panel = 16;
constexpr int64_t max_panels = 16;
/// A strip of bytes lies on the stack.
constexpr int64_t max_byte_depth = 32768;

/// Adds what follows A in every product: B, the batches and the output.
unit_kernel& add_tensors(lowering& builder, unit_kernel& kernel, const product& wanted) {
    kernel.input("B", wanted.b.tensor).input("BATCHES", batch_table(builder, wanted));
    return kernel.hooked_output("Y", wanted.output)
        .writes_only(std::ssize(wanted.batch) * wanted.rows * wanted.columns);
}

/// Nothing here depends on the number of rows, so that the plans for all lengths of a sequence share the result.
matrices pack(lowering& builder, const product& wanted) {
    const matrices& b = wanted.b;
    const int64_t count = std::ssize(b.offsets);
    const dim panels = ceil_div(wanted.columns, panel);
    const dim depth = total_depth(wanted);
    unit_kernel kernel(builder, "product_pack.cl", "unit_pack");
    // The packed kernels read f32 and f16. The copy has the same strides.
    tensor_layout stored = builder.layout_of(b.tensor);
    const bool widens = stored.data_type == data_type::bf16;
    if (widens) stored.data_type = data_type::f32;
    kernel.input("B", widens ? builder.convert(b.tensor, stored) : b.tensor)
        .input("OFFSETS", builder.add_elements({data_type::i64, {count}}, b.offsets));
    kernel.output("P", {stored.data_type, {count, panels, depth, panel}});
    kernel.longs({count, depth / wanted.depth, wanted.depth, wanted.columns, wanted.b_tap_stride, b.row_stride,
                  b.column_stride});
    matrices packed{kernel.launch(share_count(builder, count * panels, depth * 8), 1).front(), {}};
    for (int64_t i = 0; i < count; ++i) packed.offsets.push_back(i * panels * depth * panel);
    return packed;
}

value_id multiply_bytes(lowering& builder, product wanted) {
    const auto bits = static_cast<int64_t>(8 * builder.device().dot_product_width);
    const int64_t dot_bits =
        builder.choose_for_device("byte_product", {{"dot", bits >= 256}, {"halves"}}) == "dot" ? bits : 0;
    const matrices b = wanted.b;
    const int64_t count = std::ssize(b.offsets);
    const dim panels = ceil_div(wanted.columns, panel);
    const dim depth = total_depth(wanted);
    const dim groups = ceil_div(depth, 4);
    // In vectors of 16 words, as in bytes.inc.
    const dim panel_size = groups + 2 + (dot_bits == 0 ? groups / 16 + groups : 0);
    unit_kernel packer(builder, "bytes_pack.cl", "unit_pack_bytes");
    packer.define("DOT_BITS", dot_bits)
        .define("B_MIDDLE", builder.layout_of(b.tensor).data_type == data_type::u8 ? 128 : 0);
    packer.input("B", b.tensor).input("OFFSETS", builder.add_elements({data_type::i64, {count}}, b.offsets));
    packer.output("P", {data_type::i32, {count, panels, panel_size, panel}}).writes_only(0);
    packer.longs({count, depth / wanted.depth, wanted.depth, wanted.columns, wanted.b_tap_stride, b.row_stride,
                  b.column_stride, panel_size});
    wanted.b = {packer.launch(share_count(builder, count * panels, depth * 32), 1).front(), {}};
    for (int64_t i = 0; i < count; ++i) wanted.b.offsets.push_back(i * panels * panel_size);

    // A wide block spreads the cost of copying a strip.
    const dim panels_in_block =
        ceil_div(panels, ceil_div(panels, clamp((int64_t{320} << 10U) / (depth * panel), 1, max_panels)));
    unit_kernel kernel(builder, "bytes_product.cl", "unit_byte_product");
    kernel.define("DOT_BITS", dot_bits)
        .define("WINDOW", wanted.window ? 1 : 0)
        .define("MAX_DEPTH", depth <= 8192 ? 8192 : max_byte_depth);
    kernel.define("A_FLIP", builder.layout_of(wanted.a.tensor).data_type == data_type::i8 ? 128 : 0);
    add_tensors(builder, kernel.input_bits(wanted.a.tensor), wanted);
    kernel.ints({std::ssize(wanted.batch), wanted.rows, wanted.columns, panels_in_block});
    kernel.longs({wanted.depth, depth, panel_size, wanted.a.row_stride, wanted.output_row_stride})
        .input_bits(wanted.a_zero.value());
    if (wanted.window) add_window(kernel, *wanted.window);
    const dim units = std::ssize(wanted.batch) * ceil_div(panels, panels_in_block) * ceil_div(wanted.rows, strip);
    return kernel.launch(share_count(builder, units, ceil_div(depth, 2) * strip * panels_in_block), 1).front();
}

value_id multiply_row(lowering& builder, const product& wanted) {
    unit_kernel kernel(builder, "product_row.cl", "unit_product_row");
    add_row(builder, kernel, wanted.a.tensor, wanted.depth);
    add_tensors(builder, kernel, wanted).ints({std::ssize(wanted.batch), wanted.columns}).longs({wanted.depth});
    const dim units = std::ssize(wanted.batch) * ceil_div(wanted.columns, panel);
    return kernel.launch(share_count(builder, units, wanted.depth * 8), 1).front();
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
        const bool is_unsigned = builder.layout_of(id).data_type == data_type::u8;
        return builder.add(elementwise({}, {}, is_unsigned ? "x0 - 128" : "x0", data_type::i8), {id}, order);
    };
    inputs = {centred(inputs[0], a_order), centred(inputs[1], b_order), centred(inputs[2], {})};
    const value_id totals = totals_of(builder.add(elementwise({}, {}, "x0", data_type::i32), {inputs[1]}));
    return builder.add(elementwise({}, {}, "(int)((uint)x0 - (uint)x1 * (uint)x2)"), {sum(inputs), totals, inputs[2]});
}

value_list centred_bytes(lowering& builder, const value_list& inputs, data_type type) {
    const bool is_unsigned = builder.layout_of(inputs[1]).data_type == data_type::u8;
    return {builder.add(elementwise({}, {}, "x0 - x1", type), {inputs[0], inputs[2]}),
            builder.add(elementwise({}, {}, is_unsigned ? "x0 - 128" : "x0", type), {inputs[1]})};
}

value_id multiply(lowering& builder, const product& wanted) {
    // Kernels round their counts up to whole tiles, in int.
    if (const dim longest = max(max(wanted.rows, wanted.columns), total_depth(wanted)); longest > 2'000'000'000)
        core::fail(status::unsupported, "a side of its matrices has {} elements; the most is 2e9", longest);
    if (wanted.a_zero && is_cpu(builder)) return multiply_bytes(builder, wanted);
    if (!packs(builder, wanted.output.data_type)) return multiply_on_gpu(builder, wanted);
    product packed = wanted;
    packed.b = pack(builder, wanted);
    return multiply_packed(builder, packed);
}

value_id multiply_packed(lowering& builder, const product& wanted) {
    if (wanted.rows == 1 && !wanted.window) return multiply_row(builder, wanted);
    const data_type b_type = builder.layout_of(wanted.b.tensor).data_type;
    const dim depth = total_depth(wanted);
    const dim panels = ceil_div(wanted.columns, panel);
    // The second cache holds this block and the next, and what passes through of A and the output.
    const int64_t block_bytes =
        1024 * std::stoll(builder.choose_for_device("gemm_block_kib", {{"128"}, {"32"}, {"512"}}));
    const dim widest = clamp(block_bytes / (depth * panel * static_cast<int64_t>(size_of(b_type))), 1, max_panels);
    const dim panels_in_block = ceil_div(panels, ceil_div(panels, widest));

    unit_kernel kernel(builder, "product_packed.cl", "unit_product");
    kernel.define("WINDOW", wanted.window ? 1 : 0);
    add_tensors(builder, kernel.input("A", wanted.a.tensor), wanted);
    kernel.ints({std::ssize(wanted.batch), wanted.rows, wanted.columns, panels_in_block});
    kernel.longs({wanted.depth, depth * panel, wanted.a.row_stride, wanted.output_row_stride});
    if (wanted.window) {
        add_window(
            kernel.input("ZEROS", add_zeros(builder, data_type::f32, {wanted.depth * wanted.window->back().size})),
            *wanted.window);
    }
    const dim units = std::ssize(wanted.batch) * ceil_div(panels, panels_in_block) * ceil_div(wanted.rows, strip);
    return kernel.launch(share_count(builder, units, depth * strip * panels_in_block), 1).front();
}

void add_window(unit_kernel& kernel, const window_axes& axes) {
    for (const window_axis& axis : axes)
        kernel.ints({axis.input, axis.output, axis.size, axis.stride, axis.dilation, axis.pad_begin});
}

dim tap_count(const window_axes& axes) { return axes[0].size * axes[1].size * axes[2].size; }

dim share_count(const lowering& builder, const dim& units, const dim& cycles) {
    // Less work than this is done sooner than another thread wakes.
    constexpr int64_t least_cycles = 20000;
    const auto cores = static_cast<int64_t>(builder.device().compute_units);
    const dim useful = units / ceil_div(least_cycles, cycles);
    // Several shares for each core let one take over from another that is late. A part of a round would idle the rest.
    return select(is_less(useful, cores), max(useful, 1), min(useful / cores, 4) * cores);
}

} // namespace clgraft::primitives
