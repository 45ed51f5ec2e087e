// The steps that decompositions are made of. Each leaves its result on the host if the host has its inputs and the
// result is small, so that shapes can depend on it. Otherwise it leaves the work to the device.
#pragma once

#include "host/evaluate.hpp"

namespace clgraft::primitives::host {

value_id scalar(lowering& builder, data_type type, double value);

/// As `apply`, for a primitive that has an `evaluate`.
template <class Primitive>
value_id compute(lowering& builder, const Primitive& described, const value_list& inputs);

/// A function of `activation`, or a mode of `eltwise`.
value_id unary(lowering& builder, const std::string& function, value_id x);
value_id binary(lowering& builder, const std::string& mode, value_id a, value_id b);
value_id where(lowering& builder, value_id condition, value_id if_true, value_id if_false);
value_id cast(lowering& builder, value_id source, data_type type);
value_id expand(lowering& builder, value_id source, const dim_list& shape);

} // namespace clgraft::primitives::host
