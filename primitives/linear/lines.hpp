// Windows over each channel alone, on a CPU: depthwise_cpu.cl.
#pragma once

#include "unit_kernel.hpp"
#include "window.hpp"

namespace clgraft::primitives {

/// Whether neighbouring windows share their loads. Only then can it pool.
bool slides_along_lines(const window_axes& axes, const dim& channels);

/// The tensors are f32 and channels-last, and the output is not empty. `weights` has the filters, as [taps, channels],
/// and the bias. Without them, a result is the greatest element of its window.
value_id slide_along_lines(lowering& builder, value_id input, const value_list& weights, const window_axes& axes,
                           const tensor_layout& output);

} // namespace clgraft::primitives
