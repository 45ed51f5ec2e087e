// The lowering of each primitive that is built from kernels. Each checks its fields against its inputs, takes those in
// any order and padding, and gives outputs in whatever order suits it. One may call another; none reads `id` or
// `input`.
#pragma once

#include "nodes.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::primitives {

value_id lower(const gelu& described, lowering& builder, const value_list& inputs);
value_id lower(const activation& described, lowering& builder, const value_list& inputs);
value_id lower(const eltwise& described, lowering& builder, const value_list& inputs);

value_id lower(const gemm& described, lowering& builder, const value_list& inputs);
value_id lower(const fully_connected& described, lowering& builder, const value_list& inputs);
value_id lower(const convolution& described, lowering& builder, const value_list& inputs);
value_id lower(const deconvolution& described, lowering& builder, const value_list& inputs);

value_id lower(const reduction& described, lowering& builder, const value_list& inputs);
value_id lower(const arg_min_max& described, lowering& builder, const value_list& inputs);
value_id lower(const cumulative_sum& described, lowering& builder, const value_list& inputs);
value_id lower(const softmax& described, lowering& builder, const value_list& inputs);
value_id lower(const rms_norm& described, lowering& builder, const value_list& inputs);
value_id lower(const group_norm& described, lowering& builder, const value_list& inputs);
value_id lower(const instance_norm& described, lowering& builder, const value_list& inputs);
value_id lower(const batch_norm& described, lowering& builder, const value_list& inputs);
value_id lower(const lrn& described, lowering& builder, const value_list& inputs);
value_list lower(const layer_norm& described, lowering& builder, const value_list& inputs);
value_list lower(const pooling& described, lowering& builder, const value_list& inputs);
inline size_t output_count(const layer_norm& described) { return described.statistics ? 3 : 1; }
inline size_t output_count(const pooling& described) { return described.indices == "none" ? 1 : 2; }

value_id lower(const reshape& described, lowering& builder, const value_list& inputs);
value_id lower(const permute& described, lowering& builder, const value_list& inputs);
value_id lower(const concatenation& described, lowering& builder, const value_list& inputs);
value_id lower(const slice& described, lowering& builder, const value_list& inputs);
value_id lower(const gather& described, lowering& builder, const value_list& inputs);
value_id lower(const gather_elements& described, lowering& builder, const value_list& inputs);
value_id lower(const gather_nd& described, lowering& builder, const value_list& inputs);
value_id lower(const broadcast& described, lowering& builder, const value_list& inputs);
value_id lower(const tile& described, lowering& builder, const value_list& inputs);
value_id lower(const pad& described, lowering& builder, const value_list& inputs);
value_id lower(const triangle& described, lowering& builder, const value_list& inputs);
value_id lower(const resample& described, lowering& builder, const value_list& inputs);

} // namespace clgraft::primitives
