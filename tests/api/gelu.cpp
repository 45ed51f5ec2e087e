#include "gelu_reference.hpp"
#include "support.hpp"

#include <numeric>

using namespace clgraft;
using namespace test;

namespace {

network gelu_network(data_type type, bool tanh_form, kernel_style style = kernel_style::device) {
    return {shared_engine(),
            {input_layout("x", {type, {"N"}}), gelu("y", "x", tanh_form ? "tanh" : "none")},
            {.kernel_style = style}};
}

void check_gelu(network& net, bool tanh_form, const floats& x) {
    std::vector<double> expected(x.size());
    for (size_t i = 0; i < x.size(); ++i) expected[i] = gelu_reference(x[i], tanh_form);
    check_close(run(net, {"y"}, {{"x", tensor(f32({x.size()}), x)}}).at("y").read<float>(), expected, gelu_atol,
                gelu_rtol);
}

/// The floats with the bit patterns first, first + step, and so on.
floats by_bits(uint64_t first, uint64_t step, size_t count) {
    floats values(count);
    for (size_t i = 0; i < count; ++i) values[i] = std::bit_cast<float>(static_cast<uint32_t>(first + i * step));
    return values;
}

} // namespace

TEST_CASE("GELU keeps its bound from tail to tail", "[portable]") {
    const bool tanh_form = GENERATE(false, true);
    network net = gelu_network(data_type::f32, tanh_form, GENERATE(kernel_style::cpu, kernel_style::gpu));
    check_gelu(net, tanh_form, by_bits(0, 4099, size_t{1} << 20U));
    check_gelu(net, tanh_form, random_floats(300001, 2, -9, 9));
    const floats special =
        run(net, {"y"}, {{"x", tensor(f32({4}), floats{NAN, HUGE_VALF, -HUGE_VALF, 0})}}).at("y").read<float>();
    check_close(special, {NAN, HUGE_VAL, 0, 0}, 0, 0);
}

// Minutes of work, so it runs only when asked for: clgraft_api_tests "[exhaustive]".
TEST_CASE("GELU keeps its bound for every float", "[.][exhaustive]") {
    const bool tanh_form = GENERATE(false, true);
    network net = gelu_network(data_type::f32, tanh_form);
    constexpr size_t block = size_t{1} << 24U;
    for (uint64_t first = 0; first < uint64_t{1} << 32U; first += block)
        check_gelu(net, tanh_form, by_bits(first, 1, block));
}

TEST_CASE("GELU takes any length", "[portable][simulate]") {
    network net = gelu_network(data_type::f32, false, GENERATE(kernel_style::cpu, kernel_style::gpu));
    for (const size_t length : {0, 1, 3, 4, 7, 33, 511, 513, 2047, 2049, 4101})
        check_gelu(net, false, random_floats(length));
}

TEST_CASE("GELU of every f16 is within one more unit in the last place", "[portable]") {
    const bool tanh_form = GENERATE(false, true);
    network net = gelu_network(data_type::f16, tanh_form, GENERATE(kernel_style::cpu, kernel_style::gpu));
    // Three more make the length odd.
    std::vector<half> x(65536 + 3);
    for (size_t i = 0; i < x.size(); ++i) x[i].bits = static_cast<uint16_t>(i * 40503);
    const std::vector<half> y = run(net, {"y"}, {{"x", tensor({data_type::f16, {x.size()}}, x)}}).at("y").read<half>();
    size_t wrong = 0;
    for (size_t i = 0; i < x.size(); ++i) {
        const double expected = gelu_reference(x[i], tanh_form);
        const double unit = std::ldexp(1.0, std::max(std::ilogb(expected), -14) - 10);
        const bool right = std::isfinite(expected)
                               ? std::fabs(y[i] - expected) <= gelu_atol + gelu_rtol * std::fabs(expected) + unit
                               : y[i] == expected || (std::isnan(y[i]) && std::isnan(expected));
        wrong += right ? 0 : 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("GELU refuses integers") {
    check_fails(
        [] {
            program(shared_engine(), {input_layout("x", i32({2})), gelu("y", "x")});
        },
        {"\"y\"", "takes floats", "i32[2]"});
}
