// The rows of the table, and the primitive that needs no kernel of its own.
#include "rows.hpp"

namespace clgraft::primitives {

value_list decompose(const residual_rms_norm& described, lowering& builder, const value_list& inputs) {
    // The sum runs inside the kernel that gives one of its terms, which costs less than reading both in the norm.
    value_list operands(inputs.begin() + 1, inputs.end());
    operands[0] = apply(builder, eltwise({}, {}, "sum"), {inputs[0], inputs[1]});
    rms_norm norm;
    norm.axis = -1;
    norm.epsilon = described.epsilon;
    return {apply(builder, norm, operands), operands[0]};
}

std::vector<primitive_kind> language_kinds() {
    return {
        row<quantized_gemm>(
            3, 4,
            "x times the transpose of block-quantised weights, which are never expanded in memory. Inputs: x `[..., "
            "K]` of f32, f16 or bf16; weights, u8 of `[N, blocks, block_size bits / 8]`, where `blocks` is `ceil(K / "
            "block_size)`; scales `[N, blocks]`; and optionally zero points. These are like the scales, or u8 that "
            "is packed for each row as the weights are. Without them, the zero point is `2^(bits - 1)`. The result "
            "is `[..., N]`."),
        row<quantized_gather>(
            3, 4,
            "Rows of block-quantised weights, in the type of their scales. Inputs: weights, u8 of `[N, bytes...]`; "
            "indices; and scales and optionally zero points, as for `quantized_gemm`. An index is as for `gather`."),
        row<residual_rms_norm>(
            2, 3,
            "`rms_norm` of x + residual over the last axis, and that sum as output 1. Inputs: x, the residual and "
            "optionally a scale."),
        row<rotary_embedding>(
            3, 4,
            "Rotates pairs of elements of each head: `(x, y)` becomes `(x cos - y sin, y cos + x sin)`. Elements "
            "past the tables' pairs stay as they are. Inputs: x `[batch, heads, positions, size]` of f32, f16 or "
            "bf16; cosines and sines `[rows, pairs]`; and each position's row, as `[batch or 1, positions]`, or the "
            "first row alone. A row outside the tables fails the run. Without that input, the tables are `[batch or "
            "1, positions, pairs]`."),
        row<kv_cache>(
            4, 8,
            "Puts new keys and values after the past ones, and zeros after those. Inputs: keys, values, past keys "
            "and past values, each `[batch, heads, positions, size]`. With `rotary`, the queries, cosines and sines "
            "follow: the new keys are rotated for their places, and output 2 has the rotated queries. An optional "
            "last input, `[batch]`, has each row's length with the new positions. They then end at that length, or "
            "start at 0 if they are more. A length that does not fit fails the run. [Carried "
            "tensors](guides/language-models.md) are not copied."),
        row<attention>(
            3, 5,
            "`softmax(scale Q K^T + mask) V`, without storing the scores. Inputs: queries `[batch, heads, queries, "
            "size]`, keys `[batch, key heads, keys, size]` and values `[batch, key heads, keys, value size]`. "
            "Neighbouring heads share a key head. The mask broadcasts to `[batch, heads, queries, keys]`. A bool "
            "keeps the keys where it is true. A float is added, but one of -1e30 or less replaces the score. The "
            "lengths, `[batch]`, say how many keys each row has; one that does not fit fails the run. The scores are "
            "stored for f64, for heads of more than 512 elements, and with `scores`."),
    };
}

} // namespace clgraft::primitives
