// The product on a CPU: B is packed in panels, for product_packed.cl.
#include "linear/one_row.hpp"
#include "linear/product.hpp"

namespace clgraft::primitives {
namespace {

// As in product_packed.cl and product_tiles.inc.
constexpr int64_t panel = 16;
constexpr int64_t max_panels = 16;
constexpr int64_t max_runs = 256;
constexpr int64_t max_slab_words = 1024;

/// Adds what follows A in every product: B, the batches and the output.
unit_kernel& add_tensors(lowering& builder, unit_kernel& kernel, const product& wanted) {
    kernel.input("B", wanted.b.tensor).input("BATCHES", batch_table(builder, wanted));
    return kernel.hooked_output("Y", wanted.output)
        .writes_only(std::ssize(wanted.batch) * wanted.rows * wanted.columns);
}

/// From a tensor [matrices, panels, steps, 16].
matrices packed_matrices(const lowering& builder, value_id tensor) {
    const dim_list shape = builder.layout_of(tensor).shape;
    matrices packed{tensor, {}};
    for (int64_t i = 0; i < shape[0].value(); ++i) packed.offsets.push_back(i * shape.part(1, 4).product());
    return packed;
}

/// Nothing here depends on the number of rows, so that the plans for all lengths of a sequence share the result.
value_id pack(lowering& builder, const product& wanted) {
    const matrices& b = wanted.b;
    const int64_t count = std::ssize(b.offsets);
    const dim panels = ceil_div(wanted.columns, panel);
    const dim depth = total_depth(wanted);
    unit_kernel kernel(builder, "product_pack.cl", "unit_pack");
    // The packed kernels read f32 and f16.
    const value_id source = builder.layout_of(b.tensor).data_type == data_type::bf16
                                ? retyped(builder, b.tensor, data_type::f32)
                                : b.tensor;
    kernel.input("B", source).input("OFFSETS", builder.add_elements({data_type::i64, {count}}, b.offsets));
    kernel.output("P", {builder.layout_of(source).data_type, {count, panels, depth, panel}});
    kernel.longs({count, depth / wanted.depth, wanted.depth, wanted.columns, wanted.b_tap_stride, b.row_stride,
                  b.column_stride});
    return kernel.launch(share_count(builder, count * panels, depth * 8), 1).front();
}

value_id pack_pairs(lowering& builder, value_id floats) {
    const dim_list shape = builder.layout_of(floats).shape;
    unit_kernel kernel(builder, "pairs_pack.cl", "unit_pack_pairs");
    kernel.input("B", floats).output("P", {data_type::i32, {shape[0], shape[1], ceil_div(shape[2], 2), panel}});
    kernel.longs({shape[0] * shape[1], shape[2]});
    return kernel.launch(share_count(builder, shape[0] * shape[1], shape[2] * 8), 1).front();
}

value_id pack_bytes(lowering& builder, const product& wanted, int64_t dot_bits) {
    const matrices& b = wanted.b;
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
    return packer.launch(share_count(builder, count * panels, depth * 32), 1).front();
}

/// The panels in a tile. Four take 28 registers of 16 lanes. One takes 14 of 8 lanes, or 28 of 4.
int64_t choose_tile(lowering& builder, bool has_wide_instructions) {
    std::vector<core::option> options{{"6x16"}, {"6x64"}};
    if (has_wide_instructions && builder.device().float_vector_width >= 16) std::swap(options[0], options[1]);
    return builder.choose_for_device("register_tile", options) == "6x64" ? 4 : 1;
}

std::optional<window_axes> window_of(const product& wanted) {
    return wanted.a_filter ? wanted.a_filter->window : wanted.window;
}

/// `kernel` has A and the padding. B is packed, with `per_word` values in each of its words.
value_id launch_tiles(lowering& builder, unit_kernel& kernel, const product& wanted, int64_t per_word, int64_t wide) {
    const tensor_layout b = builder.layout_of(wanted.b.tensor);
    const dim depth = total_depth(wanted);
    const dim panels = ceil_div(wanted.columns, panel);
    const dim words = ceil_div(depth, per_word);
    // The second cache holds a slab of the block and the next, and what passes through of A and the output.
    // Processors with wide vectors have at least 1 MiB of it.
    std::vector<core::option> kibibytes{{"128"}, {"256"}, {"32"}, {"512"}};
    if (builder.device().float_vector_width >= 16) std::swap(kibibytes[0], kibibytes[1]);
    const int64_t block_steps = 1024 * std::stoll(builder.choose_for_device("gemm_block_kib", kibibytes)) /
                                (panel * static_cast<int64_t>(size_of(b.data_type)));
    // A copy of a strip should serve many panels. Bytes need their whole depth at once.
    const int64_t least_width = wanted.a_filter || per_word > 1 ? max_panels : wide > 1 ? 8 : 4;
    const int64_t longest = std::min(block_steps / least_width, max_slab_words);
    dim slab = per_word == 4 ? depth : ceil_div(words, ceil_div(words, longest)) * per_word;
    if (wanted.a_filter) slab = ceil_div(slab, 16) * 16;
    if (wanted.window && per_word == 1) slab = min(slab, (max_runs - 2) * wanted.depth);
    const dim widest =
        clamp((per_word == 4 ? 2 : 1) * block_steps / ceil_div(slab, per_word) / wide, 1, max_panels / wide);
    const dim tiles = ceil_div(panels, wide);
    const dim panels_in_block = ceil_div(tiles, ceil_div(tiles, widest)) * wide;
    const int64_t strip = per_word > 1 && wanted.rows <= 2 ? 2 : 6;

    kernel.define("PER_WORD", per_word)
        .define("WIDE", wide)
        .define("STRIP", strip)
        .define("WINDOW", window_of(wanted) ? 1 : 0);
    kernel.define("NARROW_TILES", wide > 1 && (!panels.is_fixed() || panels % wide != 0) ? 1 : 0);
    kernel.define("FILTERS", wanted.a_filter ? 1 : 0)
        .define("MAX_SLAB", per_word < 4    ? per_word * max_slab_words
                            : depth <= 8192 ? 8192
                                            : max_byte_depth);
    add_tensors(builder, kernel, wanted).ints({std::ssize(wanted.batch), wanted.rows, wanted.columns, panels_in_block});
    kernel.longs({wanted.depth, depth, slab, b.shape[2] * panel, wanted.a.row_stride, wanted.output_row_stride});
    if (const auto window = window_of(wanted)) add_window(kernel, *window);
    const dim units = std::ssize(wanted.batch) * ceil_div(panels, panels_in_block) * ceil_div(wanted.rows, strip);
    return kernel.launch(share_count(builder, units, words * strip * min(panels, panels_in_block)), 1).front();
}

unit_kernel tile_kernel(lowering& builder) { return {builder, "product_packed.cl", "unit_product"}; }

/// With A, zeros for the padding, and the filter.
unit_kernel float_kernel(lowering& builder, const product& wanted) {
    unit_kernel kernel = tile_kernel(builder);
    const std::optional<window_axes> window = window_of(wanted);
    const value_id zeros = add_zeros(builder, data_type::f32, {window ? wanted.depth * window->back().size : 1});
    kernel.input("A", wanted.a_filter ? wanted.a_filter->input : wanted.a.tensor).input("A", zeros);
    if (const std::optional<channel_filter>& filter = wanted.a_filter) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        const auto [low, high] = filter->bounds.value_or(std::pair(-infinity, infinity));
        kernel.input("A", filter->filters).input("A", filter->bias.value_or(zeros));
        kernel.define("LOW", float_literal(low)).define("HIGH", float_literal(high));
    }
    return kernel;
}

value_id multiply_bytes(lowering& builder, product wanted) {
    const auto bits = static_cast<int64_t>(8 * builder.device().dot_product_width);
    const int64_t dot_bits =
        builder.choose_for_device("byte_product", {{"dot", bits >= 256}, {"halves"}}) == "dot" ? bits : 0;
    wanted.b = packed_matrices(builder, pack_bytes(builder, wanted, dot_bits));
    unit_kernel kernel = tile_kernel(builder);
    kernel.define("DOT_BITS", dot_bits).define("A_TYPE", "uchar");
    kernel.define("A_FLIP", builder.layout_of(wanted.a.tensor).data_type == data_type::i8 ? 128 : 0);
    kernel.input_bits(wanted.a.tensor).input_bits(wanted.a_zero.value());
    return launch_tiles(builder, kernel, wanted, 4, choose_tile(builder, dot_bits == 512));
}

value_id multiply_row(lowering& builder, const product& wanted) {
    unit_kernel kernel(builder, "product_row.cl", "unit_product_row");
    add_row(builder, kernel, wanted.a.tensor, wanted.depth);
    add_tensors(builder, kernel, wanted).ints({std::ssize(wanted.batch), wanted.columns}).longs({wanted.depth});
    const dim units = std::ssize(wanted.batch) * ceil_div(wanted.columns, panel);
    return kernel.launch(share_count(builder, units, wanted.depth * 8), 1).front();
}

} // namespace

value_id multiply_in_panels(lowering& builder, product wanted) {
    if (wanted.a_zero) return multiply_bytes(builder, wanted);
    wanted.b = packed_matrices(builder, pack(builder, wanted));
    return multiply_packed(builder, wanted);
}

value_id multiply_in_pairs(lowering& builder, product wanted) {
    wanted.b = packed_matrices(builder, pack_pairs(builder, pack(builder, wanted)));
    unit_kernel kernel = float_kernel(builder, wanted);
    kernel.define("HAS_BF16", builder.device().supports_bf16 ? 1 : 0);
    return launch_tiles(builder, kernel, wanted, 2, choose_tile(builder, true));
}

value_id multiply_packed(lowering& builder, const product& wanted) {
    if (wanted.rows == 1 && !wanted.window) return multiply_row(builder, wanted);
    unit_kernel kernel = float_kernel(builder, wanted);
    return launch_tiles(builder, kernel, wanted, 1, choose_tile(builder, true));
}

} // namespace clgraft::primitives
