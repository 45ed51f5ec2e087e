#include "host/listed.hpp"

namespace clgraft::primitives::host {
namespace {

using maybe_dim = std::optional<dim>;

maybe_dim combined(const std::string& mode, const dim& a, const dim& b) try {
    if (mode == "sum") return a + b;
    if (mode == "sub") return a - b;
    if (mode == "prod") return a * b;
    if (mode == "min") return min(a, b);
    if (mode == "max") return max(a, b);
    if (mode == "equal") return is_equal(a, b);
    if (mode == "less" || mode == "greater") return mode == "less" ? is_less(a, b) : is_less(b, a);
    if (mode == "less_equal" || mode == "greater_equal")
        return 1 - (mode == "less_equal" ? is_less(b, a) : is_less(a, b));
    if (mode == "and" || mode == "or")
        return 1 - (mode == "and" ? max(is_equal(a, 0), is_equal(b, 0)) : min(is_equal(a, 0), is_equal(b, 0)));
    if (b == 0) return {};
    if (mode == "mod") return a % b;
    // These two round toward zero.
    if ((mode == "div" || mode == "fmod") && b >= 0) {
        const dim quotient = select(is_less(a, 0), -(-a / b), a / b);
        return mode == "div" ? quotient : a - quotient * b;
    }
    return {};
} catch (const error&) {
    // The integers of a tensor wrap, and dims do not.
    return {};
}

} // namespace

listed listed_result(const activation& described, const std::vector<dim_list>& operands) {
    const std::string& function = described.function;
    dim_list results;
    for (const dim& x : operands[0]) {
        maybe_dim result;
        if (function == "negative" || function == "abs") result = combined("sub", 0, x);
        if (function == "abs" && result) result = max(*result, x);
        if (function == "relu") result = max(x, 0);
        if (function == "not") result = is_equal(x, 0);
        if (!result) return {};
        results.push_back(*result);
    }
    return results;
}

listed listed_result(const eltwise& described, const std::vector<dim_list>& operands) {
    dim_list results;
    for (size_t i = 0; i < operands[0].size(); ++i) {
        const maybe_dim result = combined(described.mode, operands[0][i], operands[1][i]);
        if (!result) return {};
        results.push_back(*result);
    }
    return results;
}

listed listed_total(const std::string& mode, const dim_list& operand) {
    maybe_dim total = operand.empty() ? maybe_dim() : operand.front();
    for (size_t i = 1; total && i < operand.size(); ++i) total = combined(mode, *total, operand[i]);
    return total ? listed(dim_list{*total}) : std::nullopt;
}

dim_list at_positions(const dim_list& elements, const integers& places) {
    dim_list picked;
    for (const int64_t place : places) picked.push_back(place < 0 ? dim(0) : elements[static_cast<size_t>(place)]);
    return picked;
}

bool holds_all(data_type type, const dim_list& elements) {
    const auto [least, most] = with_element_type(type, [&](auto zero) -> std::pair<int64_t, int64_t> {
        using limits = std::numeric_limits<decltype(zero)>;
        if constexpr (limits::is_integer) {
            return {limits::min(), std::min<uint64_t>(limits::max(), std::numeric_limits<int64_t>::max())};
        } else {
            const int exact = type == data_type::bf16 ? 1 << 8 : type == data_type::f16 ? 1 << 11 : 1 << 24;
            return {-exact, exact};
        }
    });
    return std::ranges::none_of(elements, [low = least, high = most](const dim& x) { return x < low || x > high; });
}

} // namespace clgraft::primitives::host
