// What each primitive that is built from kernels has: `infer` and `lower`, or `decompose`. None reads `id` or `input`.
//
// infer      checks the fields against the inputs, and gives each output's type and shape. It needs no device, and its
//            sizes may have no values: see `dim`.
// lower      adds the kernels for inputs that `infer` has accepted, and is handed what that gave. It takes the
//            inputs in any order and padding, and gives outputs in whatever order suits it.
// decompose  applies other primitives, whose checks and shapes are then its own.
#pragma once

#include "nodes.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::primitives {

using layout_list = std::vector<tensor_layout>;

#define CLGRAFT_LOWERED(primitive, layouts, values)                                                                    \
    layouts infer(const primitive& described, const lowering& builder, const value_list& inputs);                      \
    values lower(const primitive& described, lowering& builder, const value_list& inputs, const layouts& result)

CLGRAFT_LOWERED(gelu, tensor_layout, value_id);
CLGRAFT_LOWERED(activation, tensor_layout, value_id);
CLGRAFT_LOWERED(eltwise, tensor_layout, value_id);
CLGRAFT_LOWERED(gemm, tensor_layout, value_id);
CLGRAFT_LOWERED(convolution, tensor_layout, value_id);
CLGRAFT_LOWERED(deconvolution, tensor_layout, value_id);
CLGRAFT_LOWERED(reduction, tensor_layout, value_id);
CLGRAFT_LOWERED(arg_min_max, tensor_layout, value_id);
CLGRAFT_LOWERED(cumulative_sum, tensor_layout, value_id);
CLGRAFT_LOWERED(softmax, tensor_layout, value_id);
CLGRAFT_LOWERED(rms_norm, tensor_layout, value_id);
CLGRAFT_LOWERED(group_norm, tensor_layout, value_id);
CLGRAFT_LOWERED(instance_norm, tensor_layout, value_id);
CLGRAFT_LOWERED(lrn, tensor_layout, value_id);
CLGRAFT_LOWERED(batch_norm, tensor_layout, value_id);
CLGRAFT_LOWERED(permute, tensor_layout, value_id);
CLGRAFT_LOWERED(concatenation, tensor_layout, value_id);
CLGRAFT_LOWERED(slice, tensor_layout, value_id);
CLGRAFT_LOWERED(gather, tensor_layout, value_id);
CLGRAFT_LOWERED(gather_elements, tensor_layout, value_id);
CLGRAFT_LOWERED(gather_nd, tensor_layout, value_id);
CLGRAFT_LOWERED(broadcast, tensor_layout, value_id);
CLGRAFT_LOWERED(tile, tensor_layout, value_id);
CLGRAFT_LOWERED(pad, tensor_layout, value_id);
CLGRAFT_LOWERED(triangle, tensor_layout, value_id);
CLGRAFT_LOWERED(resample, tensor_layout, value_id);
CLGRAFT_LOWERED(layer_norm, layout_list, value_list);
CLGRAFT_LOWERED(pooling, layout_list, value_list);
CLGRAFT_LOWERED(quantized_gemm, tensor_layout, value_id);
CLGRAFT_LOWERED(quantized_gather, tensor_layout, value_id);
CLGRAFT_LOWERED(rotary_embedding, tensor_layout, value_id);
CLGRAFT_LOWERED(kv_cache, layout_list, value_list);
CLGRAFT_LOWERED(attention, layout_list, value_list);

value_id decompose(const fully_connected& described, lowering& builder, const value_list& inputs);
value_list decompose(const residual_rms_norm& described, lowering& builder, const value_list& inputs);
value_id decompose(const reshape& described, lowering& builder, const value_list& inputs);
value_id decompose(const shorten& described, lowering& builder, const value_list& inputs);

inline size_t output_count(const residual_rms_norm& /*described*/) { return 2; }
inline size_t output_count(const kv_cache& described) { return described.rotary == "none" ? 2 : 3; }
inline size_t output_count(const attention& described) { return described.scores == "none" ? 1 : 2; }
inline size_t output_count(const layer_norm& described) { return described.statistics ? 3 : 1; }
inline size_t output_count(const pooling& described) { return described.indices == "none" ? 1 : 2; }

/// For inference: what `resample` makes of a size that has no value. Only a whole scale gives an expression.
dim scaled_size(const lowering& builder, const dim& size, double scale);

/// Fails unless a lowering has given the type and shape that were inferred.
void check_lowered(const lowering& builder, value_id made, const tensor_layout& inferred);

/// Adds the primitive to the graph: whole for inference, and otherwise as kernels. Returns its output, or a list of
/// them.
template <class Primitive>
auto apply(lowering& builder, const Primitive& described, const value_list& inputs) {
    if constexpr (requires { decompose(described, builder, inputs); }) {
        return decompose(described, builder, inputs);
    } else if constexpr (const auto result = infer(described, builder, inputs); requires { output_count(described); }) {
        if (builder.only_infers()) return builder.add(core::typed_operator{described}, inputs, result);
        value_list made = lower(described, builder, inputs, result);
        for (size_t i = 0; i < result.size(); ++i) check_lowered(builder, made.at(i), result[i]);
        return made;
    } else {
        if (builder.only_infers()) return builder.add(core::typed_operator{described}, inputs, {result}).front();
        const value_id made = lower(described, builder, inputs, result);
        check_lowered(builder, made, result);
        return made;
    }
}

} // namespace clgraft::primitives
