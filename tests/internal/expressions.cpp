#include "ir/expression.hpp"
#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

const core::named_sizes dimensions{{"N", 7}, {"min", 3}};
const core::named_integers attributes{{"axis", -2}};
const std::vector<core::tensor_layout> inputs{{data_type::f32, {2, 3, 5}}, {data_type::f32, {}}};
const core::expression_scope scope{&dimensions, inputs, &attributes};

} // namespace

TEST_CASE("expressions give their values") {
    const std::map<std::string, int64_t> cases{
        {"1 + 2 * 3", 7},
        {" (1+2)\t* 3 ", 9},
        {"10 - 3 - 2", 5},
        {"100 / 5 / 2", 10},
        {"2 * -N", -14},
        {"- -N", 7},
        {"7 / 2", 3},
        {"-7 / 2", -4},
        {"7 / -2", -4},
        {"-7 / -2", 3},
        {"-7 % 3", 2},
        {"7 % -3", -2},
        {"-6 % 3", 0},
        {"min(N, min)", 3},
        {"max(N, 2 * 4)", 8},
        {"ceil_div(N, 2)", 4},
        {"ceil_div(-7, 2)", -3},
        {"ceil_div(0, 2)", 0},
        {"round_up(N, 4)", 8},
        {"round_up(8, 4)", 8},
        {"dim(0, 1)", 3},
        {"dim(0, -1)", 5},
        {"dim(0, attr(axis))", 3},
        {"count(0)", 30},
        {"count(1)", 1},
        {"rank(1) > 0 ? dim(1, 0) : 7", 7},
        {"010", 10},
        {"(N < 7) + 2 * (N <= 7) + 4 * (N > 6) + 8 * (N >= 8) + 16 * (N == 7) + 32 * (N != 7)", 22},
        {"1 + 1 == 2 && 5", 1},
        {"3 || 0 && 0", 1},
        {"0 || !N", 0},
        {"!0 + 1", 2},
        {"N != 7 && 1 / (N - 7) || N == 7 || dim(1, 0)", 1},
        {"N > 9 ? 1 / 0 : N > 5 ? 2 : 3", 2},
        {"min(N % 2 ? 4 : 5, 9)", 4},
        {"ceil_div(9223372036854775807, 2)", int64_t{1} << 62},
        {"(-9223372036854775807 - 1) % -1", 0},
    };
    for (const auto& [text, value] : cases) {
        INFO(text);
        CHECK(core::evaluate(text, scope).value() == value);
        CHECK_NOTHROW(core::check_expression(text, scope));
    }
}

TEST_CASE("bad expressions are refused with their text and the cause") {
    const std::map<std::string, std::string> at_any_shape{
        {"1 +", "the end"},
        {"1 2", "operator"},
        {"N = 7", "operator"},
        {"1 < N < 5", "do not chain"},
        {"1 ? 2", "':'"},
        {"0 && M", "\"M\""},
        {"device(is_cpu)", "device()"},
        {"(1", "')'"},
        {"2.5", ".5"},
        {"2N", "2N is not"},
        {"M", "\"N\""},
        {"sqrt(4)", "ceil_div"},
        {"min(1)", "','"},
        {"attr(k)", "\"axis\""},
        {"count(2)", "no input 2"},
        {"1 / 0", "zero"},
        {"9223372036854775808", "64-bit"},
        {"9223372036854775807 + 1", "overflows"},
        {"(-9223372036854775807 - 1) / -1", "overflows"},
        {"round_up(9223372036854775807, 2)", "overflows"},
        {std::string(100000, '('), "nested"},
    };
    for (const auto& item : at_any_shape) {
        check_fails([&] { core::evaluate(item.first, scope); }, {item.first.substr(0, 500), item.second});
        check_fails([&] { core::check_expression(item.first, scope); }, {item.second});
    }
    for (const char* text : {"1 % (N - 7)", "dim(0, 3)", "dim(1, -1)", "N * 4611686018427387904"}) {
        check_fails([&] { core::evaluate(text, scope); }, {text});
        CHECK_NOTHROW(core::check_expression(text, scope));
    }
}
