// The matrix product beneath gemm and the convolutions.
#pragma once

#include "linear/channel_filter.hpp"

namespace clgraft::primitives {

/// On a CPU a strip of bytes lies on the stack.
inline constexpr int64_t max_byte_depth = 32768;

/// Matrices that lie in one tensor. Offsets and strides count elements.
struct matrices {
    value_id tensor = 0;
    dim_list offsets;
    dim row_stride = 0;
    dim column_stride = 0;
};

/// What turns the values in a tensor of bytes into weights. The scales and zero points have an element for each block.
struct quantization {
    int64_t bits = 0;
    int64_t block_size = 0;
    value_id scales = 0;
    std::optional<value_id> zeros = {};
};

/// A batch of products of `rows` x `depth` with `depth` x `columns`. No size is zero.
struct product {
    struct member {
        /// Indices into a.offsets and b.offsets.
        size_t a = 0;
        size_t b = 0;
        /// Of the first result, in the output's memory order.
        dim output = 0;
    };

    dim rows = 0;
    dim columns = 0;
    dim depth = 0;
    matrices a = {};
    matrices b = {};
    std::vector<member> batch = {};
    /// f32 for narrow floats. The results of a row are neighbours. Elements that are no result stay undefined.
    tensor_layout output = {};
    dim output_row_stride = 0;
    /// If set, A is channels-last images, and row i is what this window sees at pixel i: `depth` channels for each tap.
    /// B then has `depth` rows for each tap.
    std::optional<window_axes> window = {};
    dim b_tap_stride = 0;
    /// For B, where `multiply` does not pack it. Its strides then count values.
    std::optional<quantization> quantized = {};
    /// Set where `multiplies_bytes`: A's zero point, a scalar of its type. The output is then as for `byte_product`.
    std::optional<value_id> a_zero = {};
    /// On a CPU: how A comes about. It is then dense, and there is no window.
    std::optional<channel_filter> a_filter = {};
};

/// Whether `multiply` packs B, for a CPU. A must then be f32 with a column stride of 1, and B may have any strides.
/// Otherwise the taps of B must follow one another as its rows do.
bool packs(const lowering& builder, data_type type);

/// Whether `multiply` takes 8-bit operands. On a CPU their strides are then as where it packs. On a GPU they are i8,
/// and both have the depth innermost; the zero point only fills a window's padding.
bool multiplies_bytes(const lowering& builder, const dim& channels, const dim& taps = 1);

/// The result of a `byte_product` or a `byte_convolution`, where `multiplies_bytes`. `sum` gets the three inputs as
/// `multiply` takes them, which on a GPU is in these orders. `totals_of` sums i32 weights along the depth, into a shape
/// that broadcasts to the result.
value_id sum_bytes(lowering& builder, value_list inputs, const axis_order& a_order, const axis_order& b_order,
                   const std::function<value_id(const value_list&)>& sum,
                   const std::function<value_id(value_id)>& totals_of);

/// For the other kernels: inputs 0 and 1 of a `byte_product` or a `byte_convolution`, less their zero points.
value_list centred_bytes(lowering& builder, const value_list& inputs, data_type type);

/// Operands of f32 are rounded to the program's precision.
value_id multiply(lowering& builder, product wanted);
bool narrows_products(const lowering& builder);

/// What `multiply` does on a CPU; the second, where it takes f32 as pairs of bf16.
value_id multiply_in_panels(lowering& builder, product wanted);
value_id multiply_in_pairs(lowering& builder, product wanted);
/// The first, for a B that is [matrices, panels, depth, 16] already: its offsets alone are read.
value_id multiply_packed(lowering& builder, const product& wanted);

/// What `multiply` does where it does not pack. Every element of the output must be a result.
value_id multiply_on_gpu(lowering& builder, product wanted);

/// A copy in another type, with the same strides.
value_id retyped(lowering& builder, value_id tensor, data_type type);

/// For each member of the batch, as i64: where A, B and the output start.
value_id batch_table(lowering& builder, const product& wanted);
/// Over all taps.
dim total_depth(const product& wanted);

} // namespace clgraft::primitives
