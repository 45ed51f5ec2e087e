// A product of one row is over in microseconds on a CPU, so a launch for the step before it would cost as much again.
// Where that step is one of these, each work-item of the product works it out instead.
#pragma once

#include "unit_kernel.hpp"

namespace clgraft::primitives {

/// The origin of a tensor.
struct row_origin {
    /// The first two have the numbers that <clgraft/one_row.h> knows them by.
    enum class step { rms_norm = 1, gated = 2, sigmoid, swish };

    step what = step::rms_norm;
    value_id x = 0;
    /// What multiplies the norm of x, or its swish.
    value_id factor = 0;
    double epsilon = 0;
};

/// Gives a product of two tensors its origin, if it is a step toward `x sigmoid(x) factor`.
void note_product(lowering& builder, value_id result, value_id a, value_id b);

/// Adds the arguments of CLGRAFT_ROW_PARAMETERS, for f32 whose rows have this length.
void add_row(lowering& builder, unit_kernel& kernel, value_id rows, const dim& length);

} // namespace clgraft::primitives
