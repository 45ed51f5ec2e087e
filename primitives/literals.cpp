// How built-ins write real numbers into kernel source, for f32 and for f64.
#include "ir/hex_float.hpp"
#include "ir/layouts.hpp"
#include "nodes.hpp"

#include <bit>
#include <cmath>
#include <regex>

namespace clgraft::primitives {

std::string float_literal(double value) {
    const std::optional<float> rounded = core::checked_cast<float>(value);
    if (!rounded) refuse("f32 cannot hold the value {}", value);
    return std::isfinite(*rounded) ? core::hex_float(*rounded)
                                   : fmt::format("CLGRAFT_FROM_BITS({})", std::bit_cast<int32_t>(*rounded));
}

std::string real_literal(double value, data_type type) {
    return type == data_type::f64 && std::isfinite(value) ? core::hex_float(value) : float_literal(value);
}

std::string in_doubles(std::string code) {
    // Below -800, the exponential of a double is zero.
    static const std::vector<std::pair<std::regex, std::string>> changes{
        {std::regex(R"(\b(\d+\.\d+)f\b)"), "$1"}, {std::regex(R"(\bfloat\b)"), "double"},
        {std::regex("clgraft_abs"), "fabs"},      {std::regex(R"(clgraft_one_plus_exp\(-x0\))"), "(1.0 + exp(-x0))"},
        {std::regex("FLT_MAX"), "DBL_MAX"},       {std::regex(R"(-200\.0)"), "-800.0"}};
    for (const auto& [found, replacement] : changes) code = std::regex_replace(code, found, replacement);
    return code;
}

} // namespace clgraft::primitives
