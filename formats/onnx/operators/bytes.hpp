// Products and convolutions of 8-bit tensors, for all three ways in which models spell them.
#pragma once

#include "host/term.hpp"

namespace clgraft::primitives::onnx {

/// Integers, and the zero point and scale that broadcast to them.
struct quantised_tensor {
    host::term values;
    host::term zero;
    std::optional<host::term> scale = {};
};

/// The exact i32 sums over the values less their zero points. Those of `a` may differ by row, and those of `b` by
/// column.
host::term integer_product(const quantised_tensor& a, const quantised_tensor& b);
/// The same. The zero points of `w` may differ by filter.
host::term integer_convolution(const convolution& described, const quantised_tensor& x, const quantised_tensor& w);

/// The nearest whole numbers of steps from the zero point, in its type. They saturate.
host::term quantised(const host::term& steps, const host::term& zero);
/// To u8, with the scale and zero point that just cover the floats and zero.
quantised_tensor quantised_by_range(const host::term& floats);

/// The floats that it stands for. The functions below can then work on the integers.
host::term dequantised(const quantised_tensor& source, data_type type);

// Nothing unless the operands are from `dequantised`, in a form that suits. The results are f32.
std::optional<host::term> product_of_dequantised(const host::term& a, const host::term& b, bool transposes_b);
std::optional<host::term> convolution_of_dequantised(const convolution& described, const host::term& x,
                                                     const host::term& w);
std::optional<host::term> greatest_of_dequantised(const pooling& described, const host::term& x);

} // namespace clgraft::primitives::onnx
