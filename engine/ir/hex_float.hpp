#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <string>

namespace clgraft::core {

/// The exact literal of a finite value, such as -0x1.8p+0f. fmt 9's "{:a}" would use the locale's decimal sign.
template <std::floating_point Real>
std::string hex_float(Real value) {
    std::array<char, 32> digits{};
    char* end = std::to_chars(digits.begin(), digits.end(), std::fabs(double{value}), std::chars_format::hex).ptr;
    return (std::signbit(value) ? "-0x" : "0x") + std::string(digits.data(), end) +
           (sizeof value == sizeof(float) ? "f" : "");
}

} // namespace clgraft::core
