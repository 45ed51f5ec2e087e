// gemm through CLBlast, which comes in as a custom_op. interfaces/c/clblast.cpp has the host operator.
#pragma once

#include "ir/lowering.hpp"

namespace clgraft::primitives {

inline constexpr const char* clblast_op_id = "clblast.gemm";

/// With some devices' parameters, CLBlast's batched routine gives wrong sums unless the depth is a multiple of this.
inline constexpr int64_t clblast_batch_depth = 16;

/// Whether CLBlast can index the product of [..., M, K] and [..., K, N], whose batch axes broadcast.
bool fits_clblast(const core::dim_list& a, const core::dim_list& b);

/// The choice "gemm", for operands as `multiply_with_clblast` takes them.
bool chooses_clblast(core::lowering& builder, core::value_id a, core::value_id b);

/// a [..., M, K] times b [..., K, N]: floats of one rank, not empty, in any order. Their batch axes broadcast. The
/// result is a dense f32 [..., M, N].
core::value_id multiply_with_clblast(core::lowering& builder, core::value_id a, core::value_id b);

} // namespace clgraft::primitives
