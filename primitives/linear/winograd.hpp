#pragma once

#include "window.hpp"

namespace clgraft::primitives {

/// A convolution whose input, filters and window have been checked against each other, and are not empty.
struct checked_convolution {
    value_id input = 0;
    value_id filters = 0;
    dim images = 0;
    int64_t channels = 0;
    int64_t filter_count = 0;
    int64_t groups = 1;
    window_axes axes;
    /// Channels-last, and f32 unless the input has integers.
    tensor_layout output;
    /// As `product::a_zero`.
    std::optional<value_id> input_zero = {};
    /// Of the filters' type, with an element for each.
    std::optional<value_id> bias = {};
};

bool suits_winograd(const lowering& builder, const checked_convolution& wanted);
/// Whether it is expected to beat the direct form, given that it suits.
bool gains_by_winograd(const checked_convolution& wanted);
value_id convolve_by_winograd(lowering& builder, const checked_convolution& wanted);

} // namespace clgraft::primitives
