// Products with block-quantised weights, and rows gathered from them.
#include "language/heads.hpp"
#include "linear/one_row.hpp"
#include "linear/product.hpp"

#include <bit>

namespace clgraft::primitives {
namespace {

/// The tensors of a matrix of weights, each with one row for each of its own.
struct quantized_rows {
    value_id bytes = 0;
    value_id scales = 0;
    std::optional<value_id> zeros = {};
};

/// The rows of weights that have this many blocks each.
dim check_weights(const block_quantized& described, const lowering& builder, const quantized_rows& given,
                  const dim& blocks) {
    const tensor_layout bytes = builder.layout_of(given.bytes);
    const dim rows = bytes.shape.front();
    const auto check_count = [&](value_id id, const dim& each, std::string_view what) {
        if (const tensor_layout found = builder.layout_of(id); found.count() != rows * each)
            refuse("the {} must be [{}, {}], got {}", what, rows, each, to_string(found.shape));
    };
    common_float_type(builder, {given.scales});
    check_count(given.scales, blocks, "scales");
    if (given.zeros && builder.layout_of(*given.zeros).data_type == data_type::u8) {
        check_count(*given.zeros, ceil_div(blocks * described.bits, 8), "packed zero points");
    } else if (given.zeros) {
        common_type(builder, {given.scales, *given.zeros});
        check_count(*given.zeros, blocks, "zero points");
    }
    return rows;
}

/// Checks the fields too. Returns the bytes of a row.
dim row_bytes(const block_quantized& described, const lowering& builder, value_id weights) {
    if (described.bits != 2 && described.bits != 4 && described.bits != 8)
        core::fail(status::unsupported, "\"bits\" must be 2, 4 or 8, not {}", described.bits);
    if (described.block_size < 16 || described.block_size > 1 << 20 ||
        !std::has_single_bit(static_cast<uint64_t>(described.block_size)))
        refuse("\"block_size\" must be a power of two from 16 to 2^20, not {}", described.block_size);
    const tensor_layout given = builder.layout_of(weights);
    if (given.data_type != data_type::u8 || given.rank() < 2)
        refuse("the weights must be u8 of [rows, bytes...], got {}", to_string(given));
    return given.shape.part(1, given.rank()).product();
}

/// Bytes of [rows, n] as the values in them, [rows, n, 8 / bits].
value_id unpacked(lowering& builder, value_id bytes, int64_t bits) {
    std::vector<uint8_t> shifts;
    for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(static_cast<uint8_t>(shift));
    const value_id column = builder.reshape(bytes, builder.layout_of(bytes).shape.append({1}));
    return add_formula(builder, fmt::format("x0 >> x1 & {}", (1 << bits) - 1),
                       {column, add_table(builder, {data_type::u8, {shifts.size()}}, shifts)});
}

/// Each tensor as a matrix.
quantized_rows as_matrices(lowering& builder, quantized_rows weights, const dim& rows) {
    const auto flatten = [&](value_id& id) {
        id = builder.reshape(id, {rows, builder.layout_of(id).count() / max(rows, 1)});
    };
    flatten(weights.bytes);
    flatten(weights.scales);
    if (weights.zeros) flatten(*weights.zeros);
    return weights;
}

/// Dense, and with an element for each zero point.
quantized_rows for_kernels(lowering& builder, quantized_rows weights, int64_t bits) {
    const dim_list shape = builder.layout_of(weights.scales).shape;
    if (weights.zeros && builder.layout_of(*weights.zeros).data_type == data_type::u8) {
        const dim width = builder.layout_of(*weights.zeros).shape[1] * (8 / bits);
        const value_id all = builder.reshape(unpacked(builder, *weights.zeros, bits), {shape[0], width});
        weights.zeros = builder.arrange(part_of(builder, all, 1, 0, shape[1]));
    } else if (weights.zeros) {
        weights.zeros = builder.arrange(*weights.zeros, {}, data_type::f32);
    }
    return {builder.arrange(weights.bytes), builder.arrange(weights.scales), weights.zeros};
}

/// A matrix with zeros after its last column, up to this many.
value_id widened(lowering& builder, value_id matrix, const dim& columns) {
    const dim missing = columns - builder.layout_of(matrix).shape[1];
    if (missing == 0) return matrix;
    pad filled;
    filled.pads_end = builder.quote({0, missing});
    return apply(builder, filled, {matrix});
}

/// The first `columns` weights of each row.
value_id dequantized(const block_quantized& described, lowering& builder, const quantized_rows& matrices,
                     const dim& columns, data_type type) {
    const quantized_rows weights = for_kernels(builder, matrices, described.bits);
    const dim rows = builder.layout_of(weights.scales).shape[0];
    const dim blocks = builder.layout_of(weights.scales).shape[1];
    const value_id whole = widened(builder, weights.bytes, blocks * described.block_size * described.bits / 8);
    value_list operands{builder.reshape(unpacked(builder, whole, described.bits), {rows, blocks, described.block_size}),
                        builder.reshape(weights.scales, {rows, blocks, 1})};
    if (weights.zeros) operands.push_back(builder.reshape(*weights.zeros, {rows, blocks, 1}));
    const std::string zero = weights.zeros ? "x2" : std::to_string(1 << (described.bits - 1));
    const value_id all = add_formula(builder, fmt::format("((float)x0 - {}) * x1", zero), operands, type);
    return part_of(builder, builder.reshape(all, {rows, blocks * described.block_size}), 1, 0, columns);
}

quantized_rows weights_among(const value_list& inputs, size_t bytes) {
    return {inputs[bytes], inputs[2], inputs.size() > 3 ? std::optional(inputs[3]) : std::nullopt};
}

/// As quantized_pack.cl lays out a dense matrix, whose bytes it takes for elements of this type.
value_id in_panels(lowering& builder, value_id matrix, data_type type) {
    const tensor_layout given = builder.layout_of(matrix);
    const dim length = given.shape[1] * size_of(given.data_type) / size_of(type);
    const dim panels = ceil_div(given.shape[0], 16);
    unit_kernel kernel(builder, "quantized_pack.cl", "unit_quantized_pack");
    kernel.input_bits(matrix).output_bits({type, {panels, length, 16}}).longs({given.shape[0], length});
    return kernel.launch(share_count(builder, panels, length * 32), 1).front();
}

unit_kernel quantized_kernel(const block_quantized& described, lowering& builder, const std::string& name) {
    unit_kernel kernel(builder, name + ".cl", "unit_" + name);
    kernel.define("WEIGHT_BITS", described.bits).define("BLOCK", described.block_size);
    return kernel;
}

/// x is a matrix of whole blocks.
value_id multiply_on_cpu(const quantized_gemm& described, lowering& builder, value_id x, const quantized_rows& given,
                         const tensor_layout& sums) {
    // As in quantized_product.cl.
    constexpr int64_t longest_row = 1 << 15;
    constexpr int64_t tallest_band = 96;
    constexpr int64_t columns_together = 64;
    x = builder.arrange(x, {}, data_type::f32);
    const dim rows = builder.layout_of(x).shape[0];
    const dim depth = builder.layout_of(x).shape[1];
    const dim columns = sums.shape.back();
    const int64_t chunk = std::min<int64_t>(described.block_size, 32);
    const auto pack = [&](value_id id) { return in_panels(builder, id, builder.layout_of(id).data_type); };
    const bool has_halves = builder.layout_of(given.scales).data_type == data_type::f16;
    const value_id bytes = in_panels(builder, given.bytes, data_type::u32);
    const value_id scales = pack(has_halves ? given.scales : builder.arrange(given.scales, {}, data_type::f32));

    // Products of 8-bit weights would overflow the processor's sums of pairs.
    const bool in_bytes =
        described.int8_activations && described.bits < 8 && builder.setup().precision != data_type::f32;
    const std::string zero_factor = given.zeros ? "1.0f" : "CLGRAFT_USUAL_ZERO";
    unit_kernel kernel = quantized_kernel(described, builder, "quantized_product");
    add_row(builder, kernel, x, depth);
    kernel.input_bits(bytes).input("SCALES", scales);
    if (given.zeros) kernel.input("ZEROS", pack(*given.zeros));
    if (in_bytes) kernel.define("INT8", 1).define("ZERO_FACTOR", zero_factor);
    if (rows == 1 && depth <= longest_row) {
        kernel.define("LONGEST", longest_row).hooked_output("Y", sums).ints({1, columns, depth / chunk, 1});
        // The shares are equal, and each costs a turn of the driver's scheduler.
        const dim shares = share_count(builder, ceil_div(columns, 16), 2 * depth);
        return kernel
            .launch(select(is_less(columns * depth, 1 << 22), min(shares, builder.device().compute_units), shares), 1)
            .front();
    }
    if (in_bytes) {
        unit_kernel rounding = quantized_kernel(described, builder, "quantize_rows");
        const dim chunks = rows * depth / chunk;
        rounding.define("ZERO_FACTOR", zero_factor)
            .input("X", x)
            .output("R", {data_type::u32, {chunks, chunk / 4 + 2}});
        kernel.input("RECORDS", rounding.longs({chunks}).launch(share_count(builder, chunks, 40), 1).front());
    }
    const dim band = ceil_div(ceil_div(rows, ceil_div(rows, tallest_band)), 12) * 12;
    kernel.define("TALLEST", tallest_band).hooked_output("Y", sums).ints({rows, columns, depth / chunk, band});
    const dim units = ceil_div(rows, band) * ceil_div(columns, columns_together);
    return kernel.launch(share_count(builder, units, depth * band), 1).front();
}

/// x is a matrix of whole blocks.
value_id multiply_unpacked(const quantized_gemm& described, lowering& builder, value_id x,
                           const quantized_rows& weights, const tensor_layout& sums) {
    const dim rows = builder.layout_of(x).shape[0];
    const dim depth = builder.layout_of(x).shape[1];
    const dim columns = sums.shape.back();
    product wanted{rows, columns, depth, {builder.arrange(x), {0}, depth, 1}, {weights.bytes, {0}, 1, depth},
                   {{}}, sums};
    wanted.output_row_stride = columns;
    wanted.quantized = {described.bits, described.block_size, weights.scales, weights.zeros};
    return multiply(builder, wanted);
}

} // namespace

tensor_layout infer(const quantized_gemm& described, const lowering& builder, const value_list& inputs) {
    tensor_layout result(common_float_type(builder, {inputs[0]}), builder.layout_of(inputs[0]).shape);
    if (result.rank() == 0) refuse("x must not be a scalar");
    const dim bytes = row_bytes(described, builder, inputs[1]);
    const dim blocks = ceil_div(result.shape.back(), described.block_size);
    if (const int64_t each = described.block_size * described.bits / 8; bytes != blocks * each) {
        refuse("for x of {}, the weights must be [outputs, {}, {}], got {}", to_string(result.shape), blocks, each,
               to_string(builder.layout_of(inputs[1]).shape));
    }
    result.shape.back() = check_weights(described, builder, weights_among(inputs, 1), blocks);
    return result;
}

value_id lower(const quantized_gemm& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    const dim_list given = builder.layout_of(inputs[0]).shape;
    const dim depth = given.back();
    if (result.count() == 0 || depth == 0) return add_zeros(builder, result.data_type, result.shape);
    const quantized_rows weights = as_matrices(builder, weights_among(inputs, 1), result.shape.back());
    if (!chooses_fused(builder)) {
        const value_list operands{builder.arrange(inputs[0], {}, data_type::f32),
                                  dequantized(described, builder, weights, depth, data_type::f32)};
        return builder.arrange(apply(builder, fully_connected(), operands), {}, result.data_type);
    }
    const value_id rows = builder.reshape(inputs[0], {given.part(0, given.size() - 1).product(), depth});
    const value_id x = widened(builder, rows, ceil_div(depth, described.block_size) * described.block_size);
    const auto multiply_here = is_cpu(builder) ? multiply_on_cpu : multiply_unpacked;
    const value_id sums = multiply_here(described, builder, x, for_kernels(builder, weights, described.bits),
                                        {data_type::f32, result.shape});
    return builder.arrange(sums, {}, result.data_type);
}

tensor_layout infer(const quantized_gather& described, const lowering& builder, const value_list& inputs) {
    const dim columns = row_bytes(described, builder, inputs[0]) * 8 / described.bits;
    check_weights(described, builder, weights_among(inputs, 0), ceil_div(columns, described.block_size));
    infer(gather(), builder, {inputs[0], inputs[1]});
    return core::normalised(
        {builder.layout_of(inputs[2]).data_type, builder.layout_of(inputs[1]).shape.append({columns})});
}

value_id lower(const quantized_gather& described, lowering& builder, const value_list& inputs,
               const tensor_layout& result) {
    if (result.count() == 0) return add_zeros(builder, result.data_type, result.shape);
    const value_id indices = builder.reshape(inputs[1], {builder.layout_of(inputs[1]).count()});
    const auto pick = [&](value_id matrix) { return apply(builder, gather(), {matrix, indices}); };
    const quantized_rows all = as_matrices(builder, weights_among(inputs, 0), builder.layout_of(inputs[0]).shape[0]);
    const quantized_rows picked{pick(all.bytes), pick(all.scales),
                                all.zeros ? std::optional(pick(*all.zeros)) : std::nullopt};
    return builder.reshape(dequantized(described, builder, picked, result.shape.back(), result.data_type),
                           result.shape);
}

} // namespace clgraft::primitives
