#pragma once

#include <clgraft/error.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <utility>
#include <vector>

namespace clgraft {

/// An integer, or an expression that gives one once the input shapes are known: 4, "N", "ceil_div(N, 4)".
class expr {
public:
    expr() = default;
    template <std::integral Integer>
    expr(Integer value) : value_(static_cast<int64_t>(value)) {
        if (value > 0 && value_ < 0) detail::refuse(std::to_string(value) + " overflows a signed 64-bit integer");
    }
    expr(std::string text) : text_(std::move(text)) {
        if (text_.empty()) detail::refuse("an expression is empty");
    }
    expr(const char* text) : expr(std::string(text)) {}

    bool is_number() const { return text_.empty(); }
    const std::string& text() const { return text_; }
    int64_t value() const {
        if (!is_number()) detail::refuse("expected a number, got the expression \"" + text_ + "\"");
        return value_;
    }
    bool operator==(const expr&) const = default;

private:
    int64_t value_ = 0;
    std::string text_;
};

/// A shape or a work size. It converts from a vector of any integer type.
struct expr_list : std::vector<expr> {
    expr_list() = default;
    expr_list(std::initializer_list<expr> items) : std::vector<expr>(items) {}
    template <std::integral Integer>
    expr_list(const std::vector<Integer>& values) : std::vector<expr>(values.begin(), values.end()) {}

    /// Throws if an item is not a plain number.
    std::vector<int64_t> values() const {
        std::vector<int64_t> result;
        result.reserve(size());
        for (const expr& item : *this) result.push_back(item.value());
        return result;
    }
};

inline std::string to_string(const expr& item) { return item.is_number() ? std::to_string(item.value()) : item.text(); }

inline std::string to_string(const expr_list& items) {
    std::string text;
    for (const expr& item : items) text += (text.empty() ? "" : ", ") + to_string(item);
    return "[" + text + "]";
}

} // namespace clgraft
