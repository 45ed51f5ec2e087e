#include "rewrites/formula.hpp"

#include <algorithm>
#include <cmath>

namespace clgraft::primitives::rewrites {
namespace {

using product = formula::product;
using solutions = std::vector<captures>;

/// More than any pattern has, which bounds the search.
constexpr size_t max_products = 8;
constexpr size_t max_factors = 4;

std::string key_of(const product& item) {
    std::string key;
    for (const auto& part : item.factors) key += part->key + '*';
    return key;
}

template <class Map, class Value>
solutions capture(captures known, Map captures::*map, const std::string& name, const Value& value) {
    if ((known.*map).try_emplace(name, value).first->second != value) return {};
    return {std::move(known)};
}

/// Pairs the items of two lists in every way, or only in their order, and gives the ways in which all pairs match.
template <class Item, class Match>
solutions pair_off(std::span<const Item> wanted, std::vector<Item> found, bool in_order, const captures& known,
                   Match match) {
    if (wanted.size() != found.size()) return {};
    if (wanted.empty()) return {known};
    solutions all;
    for (size_t i = 0; i < (in_order ? 1 : found.size()); ++i) {
        for (const captures& next : match(wanted.front(), found[i], known)) {
            std::vector<Item> rest = found;
            rest.erase(rest.begin() + static_cast<ptrdiff_t>(i));
            std::ranges::move(pair_off(wanted.subspan(1), std::move(rest), in_order, next, match),
                              std::back_inserter(all));
        }
    }
    return all;
}

struct unifier {
    double tolerance;

    solutions operator()(const formula& pattern, const formula& found, const captures& known) const {
        return pair_off<product>(pattern.products(), found.products(), false, known, *this);
    }

    solutions operator()(const product& pattern, const product& found, const captures& known) const {
        if (pattern.factors.size() == 1 && pattern.factors[0]->what == factor::kind::any_number) {
            if (!found.factors.empty()) return {};
            return capture(known, &captures::numbers, pattern.factors[0]->name,
                           found.coefficient / pattern.coefficient);
        }
        const bool is_exact = static_cast<float>(pattern.coefficient) == pattern.coefficient;
        const double allowed = is_exact ? 0 : tolerance * std::fabs(pattern.coefficient);
        if (!(std::fabs(found.coefficient - pattern.coefficient) <= allowed)) return {};
        return pair_off<std::shared_ptr<const factor>>(pattern.factors, found.factors, false, known, *this);
    }

    solutions operator()(const std::shared_ptr<const factor>& pattern, const std::shared_ptr<const factor>& found,
                         const captures& known) const {
        if (pattern->what != factor::kind::call) {
            const bool fits = found->what == factor::kind::tensor &&
                              (pattern->what == factor::kind::any_tensor || found->is_constant);
            return fits ? capture(known, &captures::tensors, pattern->name, found->detail) : solutions();
        }
        if (found->what != factor::kind::call || found->name != pattern->name) return {};
        const solutions alike = capture(known, &captures::details, pattern->name, found->detail);
        return alike.empty() ? alike
                             : pair_off<formula>(pattern->arguments, found->arguments, true, alike.front(), *this);
    }
};

} // namespace

formula::formula(factor only) {
    only.key = fmt::format("{}{}:{}(", static_cast<int>(only.what), only.name, only.detail);
    for (const formula& argument : only.arguments) only.key += argument.key() + ',';
    only.key += ')';
    if (std::ranges::all_of(only.arguments, &formula::is_valid))
        products_.push_back({1, {std::make_shared<const factor>(std::move(only))}});
}

std::string formula::key() const {
    std::string text;
    for (const product& item : products_) text += fmt::format("{}{}+", key_of(item), item.coefficient);
    return text;
}

bool formula::accumulate(const product& added) {
    const std::string key = key_of(added);
    const auto place = std::ranges::find_if(products_, [&](const product& item) { return key_of(item) >= key; });
    if (place == products_.end() || key_of(*place) != key) {
        products_.insert(place, added);
        return products_.size() <= max_products && added.factors.size() <= max_factors;
    }
    return std::exchange(place->coefficient, place->coefficient + added.coefficient) * added.coefficient >= 0;
}

formula operator+(const formula& a, const formula& b) {
    formula sum = a;
    const auto add = [&](const product& item) { return sum.accumulate(item); };
    return a.is_valid() && b.is_valid() && std::ranges::all_of(b.products_, add) ? sum : formula();
}

formula operator*(const formula& a, const formula& b) {
    formula result;
    for (const product& left : a.products_) {
        for (const product& right : b.products_) {
            product both{left.coefficient * right.coefficient};
            std::ranges::merge(left.factors, right.factors, std::back_inserter(both.factors),
                               [](const auto& x, const auto& y) { return x->key < y->key; });
            if (!result.accumulate(both)) return {};
        }
    }
    return result;
}

formula operator/(const formula& a, const formula& b) {
    const bool is_number = b.products_.size() == 1 && b.products_[0].factors.empty();
    return a * (is_number ? formula(1 / b.products_[0].coefficient) : call("reciprocal", {b}));
}

formula tensor(core::value_id id, bool is_constant) { return formula({factor::kind::tensor, {}, id, is_constant}); }
formula any_tensor(const std::string& name) { return formula({factor::kind::any_tensor, name}); }
formula any_constant(const std::string& name) { return formula({factor::kind::any_constant, name}); }
formula any_number(const std::string& name) { return formula({factor::kind::any_number, name}); }

formula call(const std::string& function, std::vector<formula> arguments, size_t detail) {
    return formula({factor::kind::call, function, detail, false, std::move(arguments)});
}

std::optional<captures> unify(const formula& pattern, const formula& found, const captures& given, double tolerance) {
    solutions all = found.is_valid() ? unifier{tolerance}(pattern, found, given) : solutions();
    return all.empty() ? std::nullopt : std::optional(std::move(all.front()));
}

formula find_call(const formula& whole, const std::string& function) {
    for (const product& item : whole.products()) {
        for (const std::shared_ptr<const factor>& part : item.factors) {
            if (part->what == factor::kind::call && part->name == function) return formula(*part);
            for (const formula& argument : part->arguments) {
                if (formula inner = find_call(argument, function); inner.is_valid()) return inner;
            }
        }
    }
    return {};
}

} // namespace clgraft::primitives::rewrites
