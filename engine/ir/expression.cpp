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
        const number result = conditional();
        if (!rest_.empty()) expected("an operator");
        return result;
    }

private:
    [[noreturn]] void problem(const std::string& cause) const {
        refuse("in the expression \"{:.500}\": {:.1000}", text_, cause);
    }

    [[noreturn]] void expected(std::string_view what) const {
        problem(fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : fmt::format("\"{}\"", rest_)));
    }

    bool take(std::string_view symbol) {
        if (!rest_.starts_with(symbol)) return false;
        rest_ = trimmed(rest_.substr(symbol.size()));
        return true;
    }

    bool take(char symbol) { return take(std::string_view(&symbol, 1)); }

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
        if (!left || !right || skipping_) return {};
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

    /// An operand that does not count is only checked for syntax and names, so it may divide by zero.
    number operand_if(bool counts, number (evaluator::*operand)()) {
        const bool before = std::exchange(skipping_, skipping_ || !counts);
        const number result = nested(operand);
        skipping_ = before;
        return result;
    }

    std::string_view take_comparison() {
        for (const std::string_view symbol : {"==", "!=", "<=", ">=", "<", ">"}) {
            if (take(symbol)) return symbol;
        }
        return {};
    }

    number comparison() {
        const number a = sum();
        const std::string_view symbol = take_comparison();
        if (symbol.empty()) return a;
        const number b = sum();
        // C and Python read "a < b < c" differently.
        if (!take_comparison().empty()) problem("comparisons do not chain; join them with &&");
        if (!a || !b) return {};
        if (symbol == "!=") return *a != *b ? 1 : 0;
        return symbol.find(*a < *b ? '<' : *a > *b ? '>' : '=') != std::string_view::npos ? 1 : 0;
    }

    /// `decisive` is the truth of an operand that makes the rest irrelevant.
    number logic(std::string_view symbol, bool decisive, number (evaluator::*operand)()) {
        number result = (this->*operand)();
        while (take(symbol)) {
            const bool is_open = result && (*result != 0) != decisive;
            const number next = operand_if(is_open, operand);
            if (is_open) result = next;
            if (result) result = *result != 0 ? 1 : 0;
        }
        return result;
    }

    number conjunction() { return logic("&&", false, &evaluator::comparison); }

    number conditional() {
        const number test = logic("||", true, &evaluator::conjunction);
        if (!take('?')) return test;
        const number yes = operand_if(test && *test != 0, &evaluator::conditional);
        require(':');
        const number no = operand_if(test == 0, &evaluator::conditional);
        if (!test) return {};
        return *test != 0 ? yes : no;
    }

    number nested(number (evaluator::*operand)()) {
        if (++depth_ > max_depth) problem(fmt::format("it is nested more than {} deep", max_depth));
        const number result = (this->*operand)();
        --depth_;
        return result;
    }

    number nested_factor() { return nested(&evaluator::factor); }
    number known(int64_t value) const { return shapes_known_ ? number(value) : number(); }

    number factor() {
        if (take('-')) return apply('-', 0, nested_factor());
        if (take('+')) return nested_factor();
        if (take('!')) {
            const number operand = nested_factor();
            return operand ? number(*operand == 0 ? 1 : 0) : operand;
        }
        if (take('(')) return closed(conditional());
        const std::string name = word();
        if (is_digit(name.front())) {
            int64_t value = 0;
            const auto [end, failure] = std::from_chars(name.data(), name.data() + name.size(), value);
            if (failure != std::errc{} || *end != '\0') problem(name + " is not a 64-bit decimal integer");
            return value;
        }
        if (take('(')) return closed(call(name));
        if (scope_.tunables == nullptr || scope_.tunables->empty())
            return known(look_up(scope_.dimensions, name, "dimension"));
        if (scope_.dimensions != nullptr && scope_.dimensions->contains(name))
            return known(scope_.dimensions->at(name));
        return known(look_up(scope_.tunables, name, "tunable"));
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
        if (skipping_) return nullptr;
        if (index && (*index < 0 || *index >= std::ssize(scope_.inputs))) {
            problem(fmt::format("there is no input {}; the node has {}", *index, scope_.inputs.size()));
        }
        return index && shapes_known_ ? &scope_.inputs[static_cast<size_t>(*index)] : nullptr;
    }

    number dimension(const layout* of, number axis) const {
        if (of == nullptr || !axis) return {};
        const int64_t rank = std::ssize(of->shape);
        if (*axis < -rank || *axis >= rank) problem(fmt::format("{} has no axis {}", to_string(*of), *axis));
        return of->shape[static_cast<size_t>(*axis < 0 ? *axis + rank : *axis)].value();
    }

    number device_fact(const std::string& name) const {
        if (scope_.device == nullptr) problem("device() cannot be used here");
        const device_info& device = *scope_.device;
        const named_integers facts{
            {"is_cpu", device.type == device_type::cpu},       {"is_gpu", device.type == device_type::gpu},
            {"is_cuda", device.backend == backend::cuda},      {"compute_units", device.compute_units},
            {"local_memory_bytes", device.local_memory_bytes}, {"max_work_group_size", device.max_work_group_size}};
        return known(look_up(&facts, name, "device fact"));
    }

    number call(const std::string& name) {
        if (name == "device") return device_fact(word());
        if (name == "attr") return look_up(scope_.attributes, word(), "attribute");
        if (name == "count" || name == "rank") {
            const layout* of = input(conditional());
            if (of == nullptr) return {};
            return name == "count" ? of->count() : std::ssize(of->shape);
        }
        if (name != "dim" && name != "min" && name != "max" && name != "ceil_div" && name != "round_up") {
            problem("unknown function \"" + name +
                    "\"; the functions are min, max, ceil_div, round_up, dim, count, rank, attr, device");
        }
        const number a = conditional();
        require(',');
        const number b = conditional();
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
    bool skipping_ = false;
    int depth_ = 0;
};

} // namespace

int64_t evaluate(const expr& expression, const expression_scope& scope) {
    return expression.is_number() ? expression.value() : evaluator(expression.text(), scope, true).run().value();
}

void check_expression(const expr& expression, const expression_scope& scope) {
    if (!expression.is_number()) evaluator(expression.text(), scope, false).run();
}

std::vector<std::string> names_in(std::string_view text) {
    std::vector<std::string> names;
    while (!text.empty()) {
        std::string word = leading_word(text);
        text.remove_prefix(std::max<size_t>(word.size(), 1));
        if (is_identifier(word)) names.push_back(std::move(word));
    }
    return names;
}

} // namespace clgraft::core
