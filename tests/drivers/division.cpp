// Quotients and square roots on a GPU whose own are not correctly rounded.
#include "disguise.hpp"

#include <bit>
#include <random>

using namespace clgraft;
using namespace test;

namespace {

/// Within the 2.5 and 3 units that OpenCL allows, on either side. Zeros, infinities and NaN are as they must be.
const std::string rough_driver = "-DOFF(v,by)=(isnormal(v)?as_float(as_int(v)+by):(v)) "
                                 "-DCLGRAFT_DRIVER_DIVIDE(a,b)=OFF((a)/(b),(as_int(b)&2)*2-2) "
                                 "-DCLGRAFT_DRIVER_SQRT(x)=OFF(sqrt(x),(as_int(x)&2)*2-2)";

/// Each element of a against the same of b, through these nodes.
named_memories on_disguised(const std::vector<primitive>& nodes, const floats& a, const floats& b) {
    const engine device(engine_config{.device = "disguised", .disk_cache = false});
    const layout shape = f32({a.size()});
    topology graph(input_layout("a", shape), input_layout("b", shape));
    for (const primitive& node : nodes) graph.add(node);
    return run(graph, {{"a", tensor(shape, a, device)}, {"b", tensor(shape, b, device)}}, {}, device);
}

template <class Reference>
void check_same_bits(const memory& result, const floats& a, const floats& b, Reference reference) {
    const floats actual = result.read<float>();
    size_t wrong = 0;
    for (size_t i = 0; i < a.size(); ++i) {
        const float expected = reference(a[i], b[i]);
        if (std::bit_cast<int>(actual[i]) == std::bit_cast<int>(expected)) continue;
        if (std::isnan(actual[i]) && std::isnan(expected)) continue;
        if (wrong++ == 0)
            WARN(std::hexfloat << a[i] << " and " << b[i] << " give " << actual[i] << " for " << expected);
    }
    CHECK(wrong == 0);
}

} // namespace

TEST_CASE("a rough quotient or root is corrected to the nearest float") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    disguising_layer::current().options = rough_driver;
    floats a;
    floats b;
    const auto add = [&](float top, float bottom) {
        a.push_back(top);
        b.push_back(bottom);
    };
    const floats edges{0, 0x1p-149F, 0x3p-149F, 0x1.fffffcp-127F, 0x1p-126F, 0x1p-60F, 0x1.fffffep-1F, 1, 2,
                       3, 0x1p60F,   0x1p127F,  0x1.fffffep127F,  HUGE_VALF, NAN};
    for (const float top : edges) {
        for (const float bottom : edges) {
            for (const int signs : {0, 1, 2, 3})
                add((signs & 1) != 0 ? -top : top, (signs & 2) != 0 ? -bottom : bottom);
        }
    }
    std::mt19937 random(5);
    const auto any_float = [&] { return std::bit_cast<float>(static_cast<uint32_t>(random())); };
    for (int i = 1; i < 100'000; ++i) {
        const auto whole = static_cast<float>(i % 4000 + 1);
        add(whole * std::floor(static_cast<float>(i) / 4000 + 1), whole);
        add(whole * whole, whole);
        add(any_float(), any_float());
        // Subnormal results, which are rounded twice.
        add(std::ldexp(static_cast<float>(random()), -150), static_cast<float>(random() % 4096 + 1));
    }
    const named_memories results =
        on_disguised({pack(eltwise("quotient", {"a", "b"}, "div")), pack(activation("inverse", "b", "reciprocal")),
                      pack(activation("root", "a", "sqrt")), pack(elementwise("whole", {"a", "b"}, "floor(x0 / x1)"))},
                     a, b);
    check_same_bits(results.at("quotient"), a, b, [](float x, float y) { return x / y; });
    check_same_bits(results.at("inverse"), a, b, [](float /*x*/, float y) { return 1 / y; });
    check_same_bits(results.at("root"), a, b, [](float x, float /*y*/) { return std::sqrt(x); });
    check_same_bits(results.at("whole"), a, b, [](float x, float y) { return std::floor(x / y); });
}

TEST_CASE("every division of floats in a snippet is corrected, and keeps its meaning") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    // For x0 = 84 and x1 = 4. The last column: whether a float is divided.
    const std::vector<std::tuple<std::string, float, bool>> rows{
        {"x0/x1", 21, true},
        {"1 - x0 * 2 / x1 * 3 / -x1 + 5", 37.5F, true},
        {"x0 / x1 / 3 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 / 2 * 262144", 7, true},
        {"(x0 + 4) / (x1 / (x1 / 8))", 11, true},
        {"(float)-(int)x0 / 8", -10.5F, true},
        {"(x0) - 8 / x1", 82, true},
        {"x0 > 1e+1 / 2.5e-1 ? max(x0, 1) / fabs(x1) : 0", 21, true},
        {"x0 /* / 2 */ / // / 3\n x1", 21, true},
        {"float t[8 / 2 - 1] = {x0, x1}; int i = 0; if (x0) t[i++] /= x1 > 0 ? 1 + 1 : 3; return t[0] + i;", 43, true},
        {"float s = 0;\n#pragma unroll\nfor (int i = 1; i < 3; ++i) { s += x0 / i; }\nreturn s;", 126, true},
        {"return -(const float[]){x0, x1}[0] / 8;", -10.5F, true},
        {"sqrt(x1)", 2, true},
        {"(int)x0 / 8 * x1", 40, false},
        {"(int)x0 % 50 / 4 + '/' / 2", 31, false},
        {"long n = (long)x0 << 32; n /= 5; return n % 1000;", 572, false},
        {"int t[3]; switch ((int)x1) { case 8 / 2: return sizeof t / sizeof(t[0]); } return 0;", 3, false}};
    std::vector<primitive> nodes;
    for (const auto& row : rows) nodes.push_back(pack(elementwise(std::get<0>(row), {"a", "b"}, std::get<0>(row))));
    disguising_layer::current().options = rough_driver;
    const named_memories results = on_disguised(nodes, {84}, {4});
    // PoCL's own / is exact. A driver whose quotients are all NaN shows which took the correction.
    disguising_layer::current().options = "-DCLGRAFT_DRIVER_DIVIDE(a,b)=NAN -DCLGRAFT_DRIVER_SQRT(x)=NAN";
    const named_memories marked = on_disguised(nodes, {84}, {4});
    for (const auto& [code, expected, divides_floats] : rows) {
        INFO(code);
        CHECK(results.at(code).read<float>().front() == expected);
        CHECK((marked.at(code).read<float>().front() != expected) == divides_floats);
    }
}

TEST_CASE("a driver that can round correctly is asked to") {
    if (!can_disguise()) return;
    const as_gpu disguise;
    SECTION("one that offers it") {
        as_gpu::answer(CL_DEVICE_SINGLE_FP_CONFIG, cl_device_fp_config{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT});
    }
    SECTION("Intel's") { as_gpu::answer_text(CL_PLATFORM_NAME, "Intel(R) OpenCL HD Graphics"); }
    CHECK(on_disguised({pack(eltwise("y", {"a", "b"}, "div"))}, {41}, {41}).at("y").read<float>() == floats{1});
    check_contains(disguising_layer::current().last_options, {"-cl-fp32-correctly-rounded-divide-sqrt"});
}
