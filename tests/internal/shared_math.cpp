// The arithmetic that OpenCL and CUDA kernels share, compiled for the host. Without fused multiply-adds, which a device
// need not have, this is its least accurate form.
#include "gelu_reference.hpp"
#include "support.hpp"

#include <bit>

#define CLGRAFT_FUNCTION inline
#define CLGRAFT_BITS(value) std::bit_cast<int>(value)
#define CLGRAFT_FROM_BITS(bits) std::bit_cast<float>(bits)
#include "snippet_math.h"

using namespace test;

namespace {

float gelu_erf(float x0) {
#include "gelu_erf.inc"
}

float gelu_tanh(float x0) {
#include "gelu_tanh.inc"
}

/// The largest `error(x)` over floats of every sign and exponent, the infinities and NaN among them.
template <class Error>
double worst(Error error) {
    double largest = std::max({error(HUGE_VALF), error(-HUGE_VALF), error(-0.0F)});
    for (uint64_t bits = 0; bits < uint64_t{1} << 32U; bits += 257)
        largest = std::max(largest, error(std::bit_cast<float>(static_cast<uint32_t>(bits))));
    return largest;
}

/// How many times `unit` the result is off. Where the rounded reference is not finite, the result must be the same.
double error_in(double unit, float actual, double expected) {
    const auto rounded = static_cast<float>(expected);
    if (std::isfinite(rounded) && std::isfinite(actual)) return std::fabs(actual - expected) / unit;
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded)) ? 0 : HUGE_VAL;
}

double worst_ulps(float (*function)(float), double (*reference)(double)) {
    return worst([&](float x) {
        const double expected = reference(x);
        return error_in(std::ldexp(1.0, std::max(std::ilogb(expected), -126) - 23), function(x), expected);
    });
}

} // namespace

TEST_CASE("the fast functions keep their bounds") {
    CHECK(worst_ulps(clgraft_exp, std::exp) <= 3);
    CHECK(worst_ulps(clgraft_log, std::log) <= 3);
    CHECK(worst_ulps(clgraft_tanh, std::tanh) <= 3);
    CHECK(worst_ulps(clgraft_erf, std::erf) <= 4);
    CHECK(worst_ulps(clgraft_sin, std::sin) <= 3);
    CHECK(worst_ulps(clgraft_cos, std::cos) <= 3);
}

TEST_CASE("a sigmoid's divisor keeps its bound until it overflows") {
    CHECK(worst([](float x) {
              if (x > 88.37F) return clgraft_one_plus_exp(x) > 2e38F ? 0.0 : HUGE_VAL;
              const double expected = 1 + std::exp(static_cast<double>(x));
              return error_in(expected * 0x1p-23, clgraft_one_plus_exp(x), expected);
          }) <= 3);
}

TEST_CASE("both GELU snippets keep their bound") {
    for (const bool tanh_form : {false, true}) {
        CHECK(worst([&](float x) {
                  const double expected = gelu_reference(x, tanh_form);
                  return error_in(gelu_atol + gelu_rtol * std::fabs(expected), tanh_form ? gelu_tanh(x) : gelu_erf(x),
                                  expected);
              }) <= 1);
    }
}

TEST_CASE("half converts exactly, and rounds ties to even") {
    using clgraft::half;
    size_t wrong = 0;
    for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
        const auto lower = std::bit_cast<half>(bits);
        const auto upper = std::bit_cast<half>(static_cast<uint16_t>(bits + 1));
        const double tie = (static_cast<double>(lower) + upper) / 2;
        const bool right = half(static_cast<float>(lower)).bits == bits && half(tie).bits == bits + bits % 2 &&
                           half(-tie * 1.000001).bits == (upper.bits | 0x8000);
        wrong += right ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(half(1.0).bits == 0x3c00);
    CHECK(half(0x1p-24).bits == 1);
    CHECK(half(65519.0) == 65504.0F);
    CHECK(half(65520.0) == HUGE_VALF);
    CHECK(std::isnan(half(NAN)));
}

TEST_CASE("every half has its value, and survives a trip through float") {
    size_t wrong = 0;
    for (uint32_t bits = 0; bits < 0x7c00; ++bits) {
        const int exponent = static_cast<int>(bits >> 10U);
        const double value = std::ldexp((bits & 0x3ffU) + (exponent != 0 ? 1024 : 0), std::max(exponent, 1) - 25);
        clgraft::half held;
        held.bits = static_cast<uint16_t>(bits | 0x8000U);
        wrong += static_cast<double>(held) != -value || clgraft::half(-value).bits != held.bits ? 1 : 0;
    }
    CHECK(wrong == 0);
    CHECK(std::isinf(static_cast<float>(clgraft::half(65520.0))));
    CHECK(std::isnan(static_cast<float>(clgraft::half(std::nan("")))));
}
