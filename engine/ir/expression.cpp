#include "ir/expression.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <charconv>
#include <optional>

namespace clgraft::core {
namespace {

/// Empty where the value depends on shapes that are not known yet.
using number = std::optional<int64_t>;

constexpr int max_depth = 200;

class evaluator {
public:
    evaluator(const std::string& text, const expression_scope& scope, bool shapes_known)
        : text_(text), rest_(trimmed(text)), scope_(scope), shapes_known_(shapes_known) {}

    number run() {
        const number result = sum();
        if (!rest_.empty()) expected("an operator");
        return result;
    }

private:
    [[noreturn]] void problem(const std::string& cause) const { refuse("in the expression \"{}\": {}", text_, cause); }

    [[noreturn]] void expected(std::string_view what) const {
        problem(fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : fmt::format("\"{}\"", rest_)));
    }

    bool take(char symbol) {
        if (!rest_.starts_with(symbol)) return false;
        rest_ = trimmed(rest_.substr(1));
        return true;
    }

    void require(char symbol) {
        if (!take(symbol)) expected(fmt::format("'{}'", symbol));
    }

    std::string word() {
        std::string result = leading_word(rest_);
        if (result.empty()) expected("a number or a name");
        rest_ = trimmed(rest_.substr(result.size()));
        return result;
    }

    number apply(char operation, number left, number right) const {
        if (!left || !right) return {};
        const int64_t a = *left;
        const int64_t b = *right;
        int64_t result = 0;
        bool overflow = false;
        if (operation == '+') {
            overflow = __builtin_add_overflow(a, b, &result);
        } else if (operation == '-') {
            overflow = __builtin_sub_overflow(a, b, &result);
        } else if (operation == '*') {
            overflow = __builtin_mul_overflow(a, b, &result);
        } else if (b == 0) {
            problem("division by zero");
        } else if (b == -1) {
            return operation == '/' ? apply('-', 0, a) : 0;
        } else {
            const bool adjust = a % b != 0 && (a < 0) != (b < 0);
            result = operation == '/' ? a / b - (adjust ? 1 : 0) : a % b + (adjust ? b : 0);
        }
        if (overflow) problem(fmt::format("{} {} {} overflows 64 bits", a, operation, b));
        return result;
    }

    number chain(std::string_view operations, number (evaluator::*operand)()) {
        number result = (this->*operand)();
        while (!rest_.empty() && operations.find(rest_.front()) != std::string_view::npos) {
            const char operation = rest_.front();
            take(operation);
            result = apply(operation, result, (this->*operand)());
        }
        return result;
    }

    number sum() { return chain("+-", &evaluator::product); }
    number product() { return chain("*/%", &evaluator::nested_factor); }

    number nested_factor() {
        if (++depth_ > max_depth) problem(fmt::format("it is nested more than {} deep", max_depth));
        const number result = factor();
        --depth_;
        return result;
    }

    number factor() {
        if (take('-')) return apply('-', 0, nested_factor());
        if (take('+')) return nested_factor();
        if (take('(')) return closed(sum());
        const std::string name = word();
        if (is_digit(name.front())) {
            int64_t value = 0;
            const auto [end, failure] = std::from_chars(name.data(), name.data() + name.size(), value);
            if (failure != std::errc{} || *end != '\0') problem(name + " is not a 64-bit decimal integer");
            return value;
        }
        if (take('(')) return closed(call(name));
        const int64_t size = look_up(scope_.dimensions, name, "dimension");
        return shapes_known_ ? number(size) : number();
    }

    number closed(number value) {
        require(')');
        return value;
    }

    int64_t look_up(const named_integers* names, const std::string& name, std::string_view what) const {
        if (names != nullptr && names->contains(name)) return names->at(name);
        problem(fmt::format("unknown {0} \"{1}\"; the {0}s are: {2}", what, name,
                            quoted_keys(names != nullptr ? *names : named_integers{})));
    }

    const layout* input(number index) const {
        if (index && (*index < 0 || *index >= std::ssize(scope_.inputs))) {
            problem(fmt::format("there is no input {}; the node has {}", *index, scope_.inputs.size()));
        }
        return index && shapes_known_ ? &scope_.inputs[static_cast<size_t>(*index)] : nullptr;
    }

    number dimension(const layout* of, number axis) const {
        if (of == nullptr) return {};
        const int64_t rank = std::ssize(of->shape);
        if (*axis < -rank || *axis >= rank) problem(fmt::format("{} has no axis {}", to_string(*of), *axis));
        return of->shape[static_cast<size_t>(*axis < 0 ? *axis + rank : *axis)].value();
    }

    number call(const std::string& name) {
        if (name == "attr") return look_up(scope_.attributes, word(), "attribute");
        if (name == "count") {
            const layout* of = input(sum());
            return of != nullptr ? number(of->count()) : number();
        }
        if (name != "dim" && name != "min" && name != "max" && name != "ceil_div" && name != "round_up") {
            problem("unknown function \"" + name +
                    "\"; the functions are min, max, ceil_div, round_up, dim, count, attr");
        }
        const number a = sum();
        require(',');
        const number b = sum();
        if (name == "dim") return dimension(input(a), b);
        if (!a || !b) return {};
        if (name == "min") return std::min(*a, *b);
        if (name == "max") return std::max(*a, *b);
        const number groups = apply('+', apply('/', a, b), apply('%', a, b) != 0 ? 1 : 0);
        return name == "ceil_div" ? groups : apply('*', groups, b);
    }

    const std::string& text_;
    std::string_view rest_;
    const expression_scope& scope_;
    bool shapes_known_;
    int depth_ = 0;
};

} // namespace

int64_t evaluate(const expr& expression, const expression_scope& scope) {
    return expression.is_number() ? expression.value() : evaluator(expression.text(), scope, true).run().value();
}

void check_expression(const expr& expression, const expression_scope& scope) {
    if (!expression.is_number()) evaluator(expression.text(), scope, false).run();
}

} // namespace clgraft::core
