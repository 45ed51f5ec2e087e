#pragma once

#include "nodes.hpp"

#include <clgraft/primitives/window.hpp>

namespace clgraft::primitives {

/// Kernels count positions in int. Within this, no sum or product of two attributes overflows 64 bits either.
inline constexpr int64_t max_extent = int64_t{1} << 29;

/// A window along one spatial axis. Element k of window i lies at i * stride + k * dilation - pad_begin.
struct window_axis {
    int64_t input = 1;
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_begin = 0;
    int64_t pad_end = 0;
    /// The number of windows.
    int64_t output = 1;

    int64_t span() const { return (size - 1) * dilation + 1; }
};

/// Depth, height and width. The first ones are of one element where the tensor has fewer spatial axes.
using window_axes = std::array<window_axis, 3>;

/// Checks the attributes against an input of [batch, channels, one to three spatial axes], and fills in the defaults.
/// Leaves auto_pad and `output` to the caller.
window_axes read_window(const windowed& described, const layout& input, const std::vector<int64_t>& size);

/// The same, with the padding and the number of windows worked out. With `ceil_mode`, a last window that starts inside
/// the input or its first padding may reach past the end.
window_axes slide_window(const windowed& described, const layout& input, const std::vector<int64_t>& size,
                         bool ceil_mode = false);

/// [batch, channels, the number of windows along each of the input's spatial axes].
std::vector<int64_t> output_shape(const layout& input, int64_t channels, const window_axes& axes);

} // namespace clgraft::primitives
