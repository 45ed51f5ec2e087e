// The steps that operators are made of. Each gives a constant if the host has its inputs and the result is small, so
// that shapes can depend on it; otherwise it leaves the work to the device.
#pragma once

#include "built_ins.hpp"
#include "onnx/operators/call.hpp"

namespace clgraft::primitives::onnx {

using core::constant;
using constant_ptr = std::shared_ptr<const constant>;
using constant_list = std::vector<constant_ptr>;

/// As int64_t, float or double. Floats cannot be read as integers.
template <class T>
std::vector<T> elements(const constant& data);

/// From int64_t, float or double, converted as the device does: integers wrap, and floats saturate.
template <class T>
constant_ptr make_tensor(data_type type, const integers& shape, const std::vector<T>& values);

value_id scalar(lowering& builder, data_type type, double value);

/// Whether the host works on such a tensor. No size below the limit may decide this, or a longer sequence could need
/// new kernels. So floats go by their rank: lists make shapes and scales, while matrices are weights and activations.
bool suits_host(const layout& described);

/// The inputs' values if all are known and the result suits the host; otherwise none.
constant_list host_operands(const lowering& builder, const value_list& inputs, value_id result);

/// For each element of `shape`, in logical order, the offset plus each coordinate times its stride.
integers positions(const integers& shape, const integers& strides, int64_t offset = 0);
/// For each element of `shape`, the element of `source` that broadcasting puts there.
integers broadcast_positions(const integers& source, const integers& shape);

// What a built-in gives, for operands that its lowering has accepted and the layout that it gave. Null: the host has
// no such function.
constant_ptr evaluate(const activation& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const eltwise& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const reduction& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const cumulative_sum& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const permute& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const concatenation& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const slice& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const gather& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const gather_elements& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const gather_nd& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const broadcast& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const tile& described, const constant_list& operands, const layout& result);
constant_ptr evaluate(const triangle& described, const constant_list& operands, const layout& result);

/// The built-in is lowered in either case, so that it alone checks the inputs and infers the shape. Where the host
/// gives the result, nothing reads those kernels, and they are dropped.
template <class Primitive>
value_id apply(lowering& builder, const Primitive& described, const value_list& inputs) {
    const value_id result = lower(described, builder, inputs);
    const constant_list operands = host_operands(builder, inputs, result);
    constant_ptr data = operands.empty() ? nullptr : evaluate(described, operands, builder.layout_of(result));
    return data ? builder.add(std::move(data)) : result;
}

/// A function of `activation`, or a mode of `eltwise`.
value_id unary(lowering& builder, const std::string& function, value_id x);
value_id binary(lowering& builder, const std::string& mode, value_id a, value_id b);
value_id select(lowering& builder, value_id condition, value_id if_true, value_id if_false);
value_id cast(lowering& builder, value_id source, data_type type);
value_id expand(lowering& builder, value_id source, const integers& shape);
/// The axes before `axis` as rows, and the rest as columns.
value_id as_matrix(lowering& builder, value_id source, size_t axis);

} // namespace clgraft::primitives::onnx
