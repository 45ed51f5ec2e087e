#pragma once

#include <cmath>
#include <numbers>

namespace test {

inline constexpr double gelu_atol = 1.5e-6;
inline constexpr double gelu_rtol = 1e-6;

/// Each form's own formula, in double.
inline double gelu_reference(double x, bool tanh_form = false) {
    if (x == -HUGE_VAL) return 0;
    if (!tanh_form) return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

} // namespace test
