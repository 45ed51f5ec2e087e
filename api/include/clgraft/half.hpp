#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace clgraft {

/// An IEEE binary16 number as f16 tensors store it. Conversion to it rounds to nearest, ties to even.
struct half {
    uint16_t bits = 0;

    half() = default;
    explicit half(double value) {
        const double magnitude = std::fabs(value);
        int encoded = 0;
        if (std::isnan(value)) {
            encoded = 0x7e00;
        } else if (magnitude >= 65520.0) {
            encoded = 0x7c00;
        } else {
            // Subnormals share the smallest exponent. A mantissa that rounds up carries into the exponent.
            const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
            encoded = ((exponent + 14) << 10) + static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
        }
        bits = static_cast<uint16_t>(encoded | (std::signbit(value) ? 0x8000 : 0));
    }

    operator float() const {
        const uint32_t magnitude = bits & 0x7fffU;
        // No step is a subnormal float, which a program built with -ffast-math would take for zero.
        float value = static_cast<float>(magnitude) * 0x1p-24F;
        if (magnitude >= 0x400U) value = std::bit_cast<float>((magnitude + (112U << 10U)) << 13U);
        if (magnitude >= 0x7c00U) value = std::bit_cast<float>(0x7f800000U | (magnitude << 13U));
        return (bits & 0x8000U) != 0 ? -value : value;
    }
};

/// A number as bf16 tensors store it: the upper half of a float. Conversion to it rounds to nearest, ties to even.
struct bfloat16 {
    uint16_t bits = 0;

    bfloat16() = default;
    explicit bfloat16(double value) {
        const double magnitude = std::fabs(value);
        int encoded = 0;
        if (std::isnan(value)) {
            encoded = 0x7fc0;
        } else if (magnitude >= 0x1.ffp127) {
            encoded = 0x7f80;
        } else {
            const int exponent = magnitude < 0x1p-126 ? -126 : std::ilogb(magnitude);
            encoded = ((exponent + 126) << 7) + static_cast<int>(std::nearbyint(std::ldexp(magnitude, 7 - exponent)));
        }
        bits = static_cast<uint16_t>(encoded | (std::signbit(value) ? 0x8000 : 0));
    }

    operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

} // namespace clgraft
