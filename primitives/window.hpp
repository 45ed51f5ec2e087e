#pragma once

#include "nodes.hpp"

#include <clgraft/primitives/window.hpp>

namespace clgraft::primitives {

class unit_kernel;

/// Kernels count positions in int. Within this, no sum or product of two attributes overflows 64 bits either.
inline constexpr int64_t max_extent = int64_t{1} << 29;

/// A window along one spatial axis. Element k of window i lies at i * stride + k * dilation - pad_begin.
struct window_axis {
    dim input = 1;
    dim size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    dim pad_begin = 0;
    dim pad_end = 0;
    /// The number of windows.
    dim output = 1;

    dim span() const { return (size - 1) * dilation + 1; }
};

/// Depth, height and width. The first ones are of one element where the tensor has fewer spatial axes.
using window_axes = std::array<window_axis, 3>;

/// Checks the attributes against an input of [batch, channels, one to three spatial axes], and fills in the defaults.
/// Leaves auto_pad and `output` to the caller.
window_axes read_window(const windowed& described, const tensor_layout& input, const dim_list& size);

/// The same, with the padding and the number of windows worked out. With `ceil_mode`, a last window that starts inside
/// the input or its first padding may reach past the end.
window_axes slide_window(const windowed& described, const tensor_layout& input, const dim_list& size,
                         bool ceil_mode = false);

/// [batch, channels, the number of windows along each of the input's spatial axes].
dim_list output_shape(const tensor_layout& input, const dim& channels, const window_axes& axes);

/// Adds the arguments of CLGRAFT_WINDOW.
void add_window(unit_kernel& kernel, const window_axes& axes);

dim tap_count(const window_axes& axes);

} // namespace clgraft::primitives
