// What the built-ins give, worked out on the host.
#pragma once

#include "built_ins.hpp"

namespace clgraft::primitives::host {

using core::constant;
using core::constant_list;
using core::constant_ptr;
using integers = std::vector<int64_t>;
using reals = std::vector<double>;

/// As int64_t or double. Floats cannot be read as integers.
template <class T>
std::vector<T> elements(const constant& data);
/// From int64_t or double, converted as the device does: integers wrap, and floats saturate.
template <class T>
constant_ptr make_tensor(data_type type, const integers& shape, const std::vector<T>& values);

/// For each element of `shape`, in logical order, the offset plus each coordinate times its stride.
integers positions(const integers& shape, const integers& strides, int64_t offset = 0);
/// For each element of `shape`, the element of `source` that broadcasting puts there.
integers broadcast_positions(const integers& source, const integers& shape);

bool has_function(const activation& described);
/// A mode of `eltwise`, or of `reduction`.
bool has_mode(const std::string& mode);

// These take operands that `infer` has accepted, and the layout that it gave. The starts of a slice are numbers.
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

/// Input 1 where input 0 is true, and input 2 elsewhere.
constant_ptr evaluate_select(const constant_list& operands, const layout& result);
constant_ptr evaluate_cast(const constant& source, const layout& result);

} // namespace clgraft::primitives::host
