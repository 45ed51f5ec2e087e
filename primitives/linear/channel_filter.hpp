// In mobile networks, a 1x1 convolution follows a step that treats each channel alone: a depthwise convolution, or the
// scaling of a squeeze-and-excite block. On a CPU the product works that step out for each strip of its rows. That
// saves a launch, and the step's result never leaves the first cache.
#pragma once

#include "unit_kernel.hpp"
#include "window.hpp"

namespace clgraft::primitives {

/// The origin of a tensor. All of these are f32 and channels-last.
struct channel_filter {
    /// The tensor that it describes. Views of that have the origin too.
    value_id result = 0;
    value_id input = 0;
    /// [taps, channels] in memory.
    value_id filters = 0;
    std::optional<value_id> bias = {};
    /// Without one, a result comes from its own pixel.
    std::optional<window_axes> window = {};
    /// The results are held between these, if there are any.
    std::optional<std::pair<double, double>> bounds = {};
};

/// These give `result` its origin, if it is such a step.
void note_bounds(lowering& builder, value_id result, value_id source, double low, double high);
void note_scaling(lowering& builder, value_id result, value_id a, value_id b);

/// The step that a product with so many columns should work out, in place of reading this input.
std::optional<channel_filter> choose_channel_filter(lowering& builder, value_id input, int64_t columns);

} // namespace clgraft::primitives
