#include "ir/trace.hpp"

#include "ir/errors.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace clgraft::core {
namespace {

using kind = term::kind;
using polynomial = term::polynomial;
using maybe_integer = std::optional<int64_t>;

constexpr long double least_integer = std::numeric_limits<int64_t>::min();
constexpr long double most_integer = std::numeric_limits<int64_t>::max();
/// Beyond these a sum or a product stays as it was written, and an expression is not spelled out.
constexpr size_t max_products = 16;
constexpr size_t max_factors = 8;
constexpr size_t max_length = 64;

maybe_integer calculate(kind op, int64_t a, int64_t b, int64_t c = 0) {
    int64_t result = 0;
    switch (op) {
    case kind::add: return __builtin_add_overflow(a, b, &result) ? maybe_integer() : result;
    case kind::subtract: return __builtin_sub_overflow(a, b, &result) ? maybe_integer() : result;
    case kind::multiply: return __builtin_mul_overflow(a, b, &result) ? maybe_integer() : result;
    case kind::min: return std::min(a, b);
    case kind::max: return std::max(a, b);
    case kind::equal: return a == b ? 1 : 0;
    case kind::less: return a < b ? 1 : 0;
    case kind::select: return a != 0 ? b : c;
    default: break;
    }
    if (b == 0) return {};
    if (b == -1) return op == kind::divide ? calculate(kind::subtract, 0, a) : 0;
    const bool adjust = a % b != 0 && (a < 0) != (b < 0);
    return op == kind::divide ? a / b - (adjust ? 1 : 0) : a % b + (adjust ? b : 0);
}

std::string_view symbol_of(kind op) {
    return std::array{"", "", "+", "-", "*", "/", "%", "min", "max", "==", "<", ""}.at(static_cast<size_t>(op));
}

template <class ValueOf>
maybe_integer total_of(const polynomial& sum, ValueOf value_of) {
    int64_t total = 0;
    for (const auto& [factors, coefficient] : sum) {
        int64_t product = coefficient;
        for (const size_t index : factors) {
            const maybe_integer factor = value_of(index);
            if (!factor || __builtin_mul_overflow(product, *factor, &product)) return {};
        }
        if (__builtin_add_overflow(total, product, &total)) return {};
    }
    return total;
}

/// Nothing if a coefficient overflows, or the result is too long.
std::optional<polynomial> multiplied_out(kind op, const polynomial& a, const polynomial& b) {
    polynomial result = op == kind::multiply ? polynomial() : a;
    const auto add = [&](const std::vector<size_t>& factors, maybe_integer coefficient) {
        return coefficient && factors.size() <= max_factors &&
               !__builtin_add_overflow(result[factors], *coefficient, &result[factors]);
    };
    for (const auto& [factors, coefficient] : b) {
        if (op != kind::multiply && !add(factors, calculate(op, 0, coefficient))) return {};
        for (auto other = a.begin(); op == kind::multiply && other != a.end(); ++other) {
            std::vector<size_t> all;
            std::ranges::merge(factors, other->first, std::back_inserter(all));
            if (!add(all, calculate(op, other->second, coefficient))) return {};
        }
    }
    std::erase_if(result, [](const auto& item) { return item.second == 0; });
    return result.size() <= max_products ? std::optional(std::move(result)) : std::nullopt;
}

/// Of an operation that is neither a dimension nor a polynomial.
term::range bounds_after(kind op, const term::range& a, const term::range& b, const term::range& c) {
    switch (op) {
    case kind::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case kind::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case kind::equal:
    case kind::less: return {0, 1};
    case kind::select: return {std::min(b.low, c.low), std::max(b.high, c.high)};
    case kind::divide:
        if (b.low >= 0) return {std::min(a.low, 0.0L), std::max(a.high, 0.0L)};
        break;
    case kind::modulo:
        if (b.low >= 0) return {0, std::max(b.high - 1, 0.0L)};
        break;
    default: break;
    }
    return {least_integer, most_integer};
}

} // namespace

dim trace::add(term made) {
    made.owner = this;
    made.index = terms_.size();
    if (!made.has_value) made.sample = 0;
    term& added = terms_.emplace_back(std::move(made));
    return {added.sample, &added};
}

dim trace::dimension(const std::string& name, std::optional<int64_t> value, bool is_size) {
    if (const auto known = dimensions_.find(name); known != dimensions_.end()) return known->second;
    return dimensions_[name] = add({.name = name,
                                    .sample = value.value_or(0),
                                    .bounds = {is_size ? 0 : least_integer, most_integer},
                                    .has_value = value.has_value(),
                                    // The names that the engine makes up would tell a user nothing.
                                    .length = name.starts_with("clgraft_") ? max_length + 1 : 1});
}

dim trace::unknown(bool is_size) {
    return add({.bounds = {is_size ? 0 : least_integer, most_integer}, .has_value = false, .length = max_length + 1});
}

term::range trace::bounds_of(const dim& size) {
    const auto number = static_cast<long double>(size.sample_);
    return size.is_fixed() ? term::range{number, number} : size.term_->bounds;
}

term::range trace::bounds_of(const polynomial& sum) const {
    // Rounding must not narrow the range, so a bound that a long double may not hold exactly is given up.
    const auto widened = [](const term::range& found) {
        return term::range{found.low < least_integer ? -HUGE_VALL : std::min(found.low, most_integer),
                           found.high > most_integer ? HUGE_VALL : std::max(found.high, least_integer)};
    };
    term::range total;
    for (const auto& [factors, coefficient] : sum) {
        term::range product = bounds_of(dim(coefficient));
        for (const size_t index : factors) {
            const term::range& by = terms_[index].bounds;
            const auto [low, high] = std::minmax(
                {product.low * by.low, product.low * by.high, product.high * by.low, product.high * by.high});
            product = {low, high};
        }
        product = widened(product);
        total = widened({total.low + product.low, total.high + product.high});
    }
    return total;
}

term::range trace::bounds_of_difference(const dim& a, const dim& b) const {
    term::range found{bounds_of(a).low - bounds_of(b).high, bounds_of(a).high - bounds_of(b).low};
    if (const auto difference = multiplied_out(kind::subtract, polynomial_of(a), polynomial_of(b))) {
        const term::range closer = bounds_of(*difference);
        found = {std::max(found.low, closer.low), std::min(found.high, closer.high)};
    }
    return found;
}

polynomial trace::polynomial_of(const dim& size) {
    if (size.is_fixed()) return size.sample_ != 0 ? polynomial{{{}, size.sample_}} : polynomial();
    return size.term_->op == kind::polynomial ? size.term_->sum : polynomial{{{size.term_->index}, 1}};
}

std::optional<dim> trace::of_polynomial(polynomial sum) {
    if (sum.empty()) return dim(0);
    if (const auto& [factors, coefficient] = *sum.begin(); sum.size() == 1) {
        if (factors.empty()) return dim(coefficient);
        if (factors.size() == 1 && coefficient == 1) return dim(terms_[factors[0]].sample, &terms_[factors[0]]);
    }
    if (const auto known = polynomials_.find(sum); known != polynomials_.end()) return known->second;
    const maybe_integer sample = total_of(sum, [&](size_t index) { return maybe_integer(terms_[index].sample); });
    if (!sample) return {};
    const term::range bounds = bounds_of(sum);
    term made{.op = kind::polynomial, .sum = sum, .sample = *sample};
    made.bounds = {std::max(bounds.low, least_integer), std::min(bounds.high, most_integer)};
    for (const auto& product : sum) {
        for (const size_t index : product.first) {
            made.has_value = made.has_value && terms_[index].has_value;
            made.length = std::min(made.length + terms_[index].length, max_length + 1);
        }
    }
    return polynomials_[std::move(sum)] = add(std::move(made));
}

std::optional<dim> trace::divide_exactly(kind op, const dim& a, const dim& b) {
    const polynomial divisor = polynomial_of(b);
    if (divisor.size() != 1 || divisor.begin()->second <= 0) return {};
    const auto& [common, by] = *divisor.begin();
    polynomial quotient;
    int64_t rest = 0;
    for (const auto& [factors, coefficient] : polynomial_of(a)) {
        if (!std::ranges::includes(factors, common) || (coefficient % by != 0 && !factors.empty())) return {};
        std::vector<size_t> left;
        std::ranges::set_difference(factors, common, std::back_inserter(left));
        if (const int64_t whole = calculate(kind::divide, coefficient, by).value(); whole != 0) quotient[left] = whole;
        if (factors.empty()) rest = calculate(kind::modulo, coefficient, by).value();
    }
    return op == kind::modulo ? dim(rest) : of_polynomial(std::move(quotient));
}

std::optional<dim> trace::simplify(kind op, const dim& a, const dim& b, const dim& c) {
    if (op == kind::add || op == kind::subtract || op == kind::multiply) {
        std::optional<polynomial> sum = multiplied_out(op, polynomial_of(a), polynomial_of(b));
        return sum ? of_polynomial(std::move(*sum)) : std::nullopt;
    }
    if (op == kind::divide || op == kind::modulo) return divide_exactly(op, a, b);
    if (op == kind::select) return b.is(c) ? std::optional(b) : std::nullopt;
    const term::range difference = bounds_of_difference(a, b);
    if (op == kind::equal) {
        if (a.is(b)) return dim(1);
        if (difference.low > 0 || difference.high < 0) return dim(0);
    } else if (op == kind::less) {
        if (difference.low >= 0 || difference.high < 0) return dim(difference.high < 0);
    } else if (difference.low >= 0 || difference.high <= 0) {
        return (op == kind::min) == (difference.high <= 0) ? a : b;
    }
    return {};
}

dim trace::combine(kind op, const dim& a, const dim& b, const dim& c) {
    if (op == kind::select && a.is_fixed()) return a.sample_ != 0 ? b : c;
    if ((op == kind::divide || op == kind::modulo) && b == 0) refuse("division by zero");
    const bool is_fixed = a.is_fixed() && b.is_fixed();
    const bool has_value = is_fixed || (a.has_value() && b.has_value() && c.has_value());
    const maybe_integer sample = has_value ? calculate(op, a.sample_, b.sample_, c.sample_) : 0;
    if (!sample) refuse("{} {} {} overflows 64 bits", a, symbol_of(op), b);
    if (is_fixed) return *sample;

    trace& self = *(a.is_fixed() ? b : a).term_->owner;
    const auto place = [](const dim& size) { return size.is_fixed() ? -1 : static_cast<int64_t>(size.term_->index); };
    const std::array key{static_cast<int64_t>(op), place(a), a.sample_, place(b), b.sample_, place(c), c.sample_};
    if (const auto known = self.results_.find(key); known != self.results_.end()) return known->second;
    if (const std::optional<dim> simpler = self.simplify(op, a, b, c)) return self.results_[key] = *simpler;
    term made{.op = op, .operands = {a, b, c}, .sample = *sample, .has_value = has_value};
    made.bounds = bounds_after(op, bounds_of(a), bounds_of(b), bounds_of(c));
    for (const dim& operand : made.operands)
        made.length = std::min(made.length + (operand.is_fixed() ? 0 : operand.term_->length), max_length + 1);
    return self.results_[key] = self.add(std::move(made));
}

std::optional<size_values> trace::evaluate(const named_sizes& dimensions) const {
    size_values values;
    values.reserve(terms_.size());
    for (const term& next : terms_) {
        const auto& [a, b, c] = next.operands;
        maybe_integer value;
        if (next.op == kind::dimension) {
            if (const auto given = dimensions.find(next.name); given != dimensions.end())
                value = given->second.sample();
        } else if (next.op == kind::polynomial) {
            value = total_of(next.sum, [&](size_t index) { return maybe_integer(values[index]); });
        } else {
            value = calculate(next.op, a.at(values), b.at(values), c.at(values));
        }
        if (!value || (next.is_guard && *value != next.sample)) return {};
        values.push_back(*value);
    }
    if (!std::ranges::all_of(tests_, [&](const auto& holds) { return holds(values); })) return {};
    return values;
}

std::optional<int64_t> trace::where_one(const dim& size, const dim& given) {
    if (size.is_fixed()) return size.sample_;
    if (size.is(given)) return 1;
    const term& own = *size.term_;
    if (own.op == kind::dimension || own.length > max_length) return {};
    if (own.op == kind::polynomial) {
        return total_of(own.sum, [&](size_t index) {
            term& factor = own.owner->terms_[index];
            return where_one({factor.sample, &factor}, given);
        });
    }
    const maybe_integer a = where_one(own.operands[0], given);
    const maybe_integer b = where_one(own.operands[1], given);
    const maybe_integer c = where_one(own.operands[2], given);
    return a && b && c ? calculate(own.op, *a, *b, *c) : std::nullopt;
}

std::string trace::spell(const dim& size, bool as_operand) {
    if (size.is_fixed()) return std::to_string(size.sample_);
    const term& own = *size.term_;
    const auto& [a, b, c] = own.operands;
    if (own.length > max_length) return "?";
    if (own.op == kind::dimension) return own.name;
    if (own.op == kind::min || own.op == kind::max)
        return fmt::format("{}({}, {})", symbol_of(own.op), spell(a, false), spell(b, false));
    std::string text;
    // Backwards, so that the number comes last.
    for (auto product = own.sum.rbegin(); product != own.sum.rend(); ++product) {
        std::vector<std::string> parts;
        const std::string number = std::to_string(product->second);
        const bool is_negative = product->second < 0;
        if (product->first.empty() || (product->second != 1 && product->second != -1))
            parts.push_back(number.substr(is_negative ? 1 : 0));
        for (const size_t index : product->first)
            parts.push_back(spell({own.owner->terms_[index].sample, &own.owner->terms_[index]}, true));
        const std::string_view sign = text.empty() ? (is_negative ? "-" : "") : (is_negative ? " - " : " + ");
        text += fmt::format("{}{}", sign, fmt::join(parts, " * "));
    }
    if (own.op == kind::select) text = fmt::format("{} ? {} : {}", spell(a, true), spell(b, true), spell(c, true));
    if (text.empty()) text = fmt::format("{} {} {}", spell(a, true), symbol_of(own.op), spell(b, true));
    return as_operand ? "(" + text + ")" : text;
}

} // namespace clgraft::core
