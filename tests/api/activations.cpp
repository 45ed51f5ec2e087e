// One case for each row of the activation and eltwise tables.
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

floats as_floats(const memory& result) {
    if (result.get_layout().data_type == data_type::f32) return result.read<float>();
    const std::vector<uint8_t> flags = result.read<uint8_t>();
    return {flags.begin(), flags.end()};
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }
double clamp(double x, double low, double high) { return std::isnan(x) ? x : std::clamp(x, low, high); }
double or_zero_at_minus_infinity(double x, double y) { return x == -HUGE_VAL ? 0 : y; }

void check_correctly_rounded(const floats& actual, const std::vector<double>& expected) {
    const floats rounded(expected.begin(), expected.end());
    check_close(actual, {rounded.begin(), rounded.end()}, 0, 0);
}

/// Checks each finite result, in units in the last place of its expected value.
void check_ulps(const floats& actual, const std::vector<double>& expected, double allowed) {
    double worst = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
        if (!std::isfinite(expected[i])) continue;
        const double unit = std::ldexp(1.0, std::max(std::ilogb(expected[i]), -126) - 23);
        worst = std::max(worst, std::fabs(actual.at(i) - expected[i]) / unit);
    }
    CHECK(worst <= allowed);
}

/// Fails if the reference page lists a row, under this heading, that the test lacks.
template <class Cases>
void check_covers_table(const std::string& heading, const Cases& cases) {
    const std::string page = describe_primitives();
    std::istringstream lines(page.substr(page.find('\n', page.find("---", page.find(heading))) + 1));
    size_t rows = 0;
    for (std::string line; std::getline(lines, line) && !line.empty();) ++rows;
    CHECK(rows == cases.size());
}

} // namespace

TEST_CASE("every activation agrees with its formula", "[portable]") {
    const std::map<std::string, double (*)(double)> cases{
        {"relu", [](double x) { return clamp(x, 0, HUGE_VAL); }},
        {"leaky_relu", [](double x) { return x < 0 ? 0.01 * x : x; }},
        {"elu", [](double x) { return x < 0 ? std::expm1(x) : x; }},
        {"selu", [](double x) { return 1.0507009873554805 * (x < 0 ? 1.6732632423543772 * std::expm1(x) : x); }},
        {"clip", [](double x) { return clamp(x, -HUGE_VAL, 0.7); }},
        {"linear", [](double x) { return -0.3 * x; }},
        {"sigmoid", sigmoid},
        {"hard_sigmoid", [](double x) { return clamp(0.2 * x + 0.5, 0, 1); }},
        {"swish", [](double x) { return or_zero_at_minus_infinity(x, x * sigmoid(x)); }},
        {"hard_swish", [](double x) { return or_zero_at_minus_infinity(x, x * clamp(x / 6 + 0.5, 0, 1)); }},
        {"softplus", softplus},
        {"mish", [](double x) { return or_zero_at_minus_infinity(x, x * std::tanh(softplus(x))); }},
        {"tanh", std::tanh},
        {"erf", std::erf},
        {"exp", [](double x) { return x > 89 ? HUGE_VAL : std::exp(x); }},
        {"log", std::log},
        {"sin", std::sin},
        {"cos", std::cos},
        {"tan", std::tan},
        {"asin", std::asin},
        {"acos", std::acos},
        {"atan", std::atan},
        {"asinh", std::asinh},
        {"acosh", std::acosh},
        {"atanh", std::atanh},
        {"log1p", std::log1p},
        {"sinh", [](double x) { return std::fabs(x) > 90 ? x * HUGE_VAL : std::sinh(x); }},
        {"cosh", [](double x) { return std::fabs(x) > 90 ? HUGE_VAL : std::cosh(x); }},
        {"expm1", [](double x) { return x > 89 ? HUGE_VAL : std::expm1(x); }},
        {"sqrt", std::sqrt},
        {"reciprocal", [](double x) { return 1 / x; }},
        {"floor", std::floor},
        {"ceil", std::ceil},
        {"round", std::nearbyint},
        {"abs", std::fabs},
        {"negative", [](double x) { return -x; }},
        {"sign", [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x); }},
        {"not", [](double x) { return x == 0 ? 1.0 : 0.0; }},
        {"is_nan", [](double x) { return std::isnan(x) ? 1.0 : 0.0; }},
        {"is_inf", [](double x) { return std::isinf(x) ? 1.0 : 0.0; }},
    };
    check_covers_table("| Function |", cases);
    const std::map<std::string, named_reals> constants{{"clip", {{"high", 0.7}}}, {"linear", {{"alpha", -0.3}}}};
    floats x{0, -0.0F, 0.5F, 2.5F, -1.5F, 1e-20F, -30, 80, -300, 300, NAN, HUGE_VALF, -HUGE_VALF};
    for (const float value : random_floats(1000, 3, -8, 8)) x.push_back(value);
    topology graph;
    graph.add(input_layout("x", f32({x.size()})));
    for (const auto& item : cases)
        graph.add(activation(item.first, "x", item.first,
                             constants.contains(item.first) ? constants.at(item.first) : named_reals{}));
    const named_memories results = run(graph, {{"x", tensor(f32({x.size()}), x)}});
    // The bounds of docs/elementwise.md. On other devices these functions are the driver's.
    const std::map<std::string, double> cpu_ulps{{"exp", 3}, {"log", 3}, {"tanh", 3},
                                                 {"erf", 4}, {"sin", 3}, {"cos", 3}};
    const bool is_cpu = shared_engine().device().type == device_type::cpu;
    for (const auto& [name, reference] : cases) {
        INFO(name);
        std::vector<double> expected(x.size());
        std::transform(x.begin(), x.end(), expected.begin(), reference);
        const floats actual = as_floats(results.at(name));
        check_close(actual, expected, 3e-7, 1e-6);
        if (is_cpu && cpu_ulps.contains(name)) check_ulps(actual, expected, cpu_ulps.at(name));
        if (name == "sqrt" || name == "reciprocal" || name == "round") check_correctly_rounded(actual, expected);
    }
}

TEST_CASE("every eltwise mode agrees with its formula", "[portable]") {
    using pair_function = std::function<double(double, double)>;
    const std::map<std::string, pair_function> cases{
        {"sum", std::plus<>()},
        {"sub", std::minus<>()},
        {"prod", std::multiplies<>()},
        {"div", std::divides<>()},
        {"fmod", [](double a, double b) { return std::fmod(a, b); }},
        {"mod", [](double a, double b) { return a - b * std::floor(a / b); }},
        {"pow", [](double a, double b) { return std::pow(a, b); }},
        {"min", [](double a, double b) { return std::isnan(a + b) ? NAN : std::min(a, b); }},
        {"max", [](double a, double b) { return std::isnan(a + b) ? NAN : std::max(a, b); }},
        {"prelu", [](double a, double b) { return a < 0 ? a * b : a; }},
        {"equal", std::equal_to<>()},
        {"not_equal", std::not_equal_to<>()},
        {"less", std::less<>()},
        {"less_equal", std::less_equal<>()},
        {"greater", std::greater<>()},
        {"greater_equal", std::greater_equal<>()},
        {"and", std::logical_and<>()},
        {"or", std::logical_or<>()},
        {"xor", [](double a, double b) { return (a != 0) != (b != 0); }},
    };
    check_covers_table("| Mode |", cases);
    floats a = random_floats(37, 4);
    floats b = random_floats(23, 5);
    for (floats* values : {&a, &b}) values->insert(values->end(), {0, 2, -3, NAN});
    topology graph(input_layout("a", f32({a.size(), 1})), input_layout("b", f32({b.size()})));
    for (const auto& item : cases) graph.add(eltwise(item.first, {"a", "b"}, item.first));
    const named_memories results =
        run(graph, {{"a", tensor(f32({a.size(), 1}), a)}, {"b", tensor(f32({b.size()}), b)}});
    for (const auto& [name, reference] : cases) {
        INFO(name);
        std::vector<double> expected;
        for (const float left : a) {
            for (const float right : b) expected.push_back(reference(left, right));
        }
        check_close(as_floats(results.at(name)), expected, 0, 2e-6);
        if (name == "div") check_correctly_rounded(as_floats(results.at(name)), expected);
    }
}

TEST_CASE("integer arithmetic is exact, and never traps", "[portable]") {
    topology graph(input_layout("a", i32({6})), input_layout("b", i32({6})), eltwise("sum", {"b", "b", "b"}, "sum"),
                   activation("sign", "a", "sign"));
    for (const char* mode : {"div", "fmod", "mod", "pow"}) graph.add(eltwise(mode, {"a", "b"}, mode));
    const named_memories results = run(graph, {{"a", tensor(i32({6}), ints{-7, 7, 5, INT32_MIN, 3, -1})},
                                               {"b", tensor(i32({6}), ints{2, -2, 0, -1, 19, -3})}});
    CHECK(results.at("div").read<int32_t>() == ints{-3, -3, 0, INT32_MIN, 0, 0});
    CHECK(results.at("fmod").read<int32_t>() == ints{-1, 1, 0, 0, 3, -1});
    CHECK(results.at("mod").read<int32_t>() == ints{1, -1, 0, 0, 3, -1});
    CHECK(results.at("pow").read<int32_t>() == ints{49, 0, 1, 0, 1162261467, -1});
    CHECK(results.at("sum").read<int32_t>() == ints{6, -6, 0, -3, 57, -9});
    CHECK(results.at("sign").read<int32_t>() == ints{-1, 1, 1, -1, 1, -1});
    check_fails(
        [] {
            program(shared_engine(),
                    {input_layout("a", i32({1})), input_layout("b", f32({1})), eltwise("y", {"a", "b"}, "sum")});
        },
        {"i32", "f32", "reorder"});
}
