#include "ir/expression.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <charconv>
#include <optional>

namespace clgraft::core {
namespace {

/// Empty where the value depends on shapes that are not known yet.
using maybe_size = std::optional<dim>;

constexpr int max_depth = 200;

class evaluator {
public:
    evaluator(const std::string& text, const expression_scope& scope, bool shapes_known)
        : text_(text), rest_(trimmed(text)), scope_(scope), shapes_known_(shapes_known) {}

    maybe_size run() {
        const maybe_size result = conditional();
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

    maybe_size apply(char operation, maybe_size left, maybe_size right) const {
        if (!left || !right || skipping_) return {};
        try {
            if (operation == '+') return *left + *right;
            if (operation == '-') return *left - *right;
            if (operation == '*') return *left * *right;
            return operation == '/' ? *left / *right : *left % *right;
        } catch (const error& failure) {
            problem(failure.what());
        }
    }

    /// Unset where the number is. What follows a test differs with its truth, so the plan depends on that.
    static std::optional<bool> truth(const maybe_size& test) {
        return test ? std::optional(is_equal(*test, 0).value() == 0) : std::nullopt;
    }

    maybe_size chain(std::string_view operations, maybe_size (evaluator::*operand)()) {
        maybe_size result = (this->*operand)();
        while (!rest_.empty() && operations.find(rest_.front()) != std::string_view::npos) {
            const char operation = rest_.front();
            take(operation);
            result = apply(operation, result, (this->*operand)());
        }
        return result;
    }

    maybe_size sum() { return chain("+-", &evaluator::product); }
    maybe_size product() { return chain("*/%", &evaluator::nested_factor); }

    /// An operand that does not count is only checked for syntax and names, so it may divide by zero.
    maybe_size operand_if(bool counts, maybe_size (evaluator::*operand)()) {
        const bool before = std::exchange(skipping_, skipping_ || !counts);
        const maybe_size result = nested(operand);
        skipping_ = before;
        return result;
    }

    std::string_view take_comparison() {
        for (const std::string_view symbol : {"==", "!=", "<=", ">=", "<", ">"}) {
            if (take(symbol)) return symbol;
        }
        return {};
    }

    maybe_size comparison() {
        const maybe_size a = sum();
        const std::string_view symbol = take_comparison();
        if (symbol.empty()) return a;
        const maybe_size b = sum();
        // C and Python read "a < b < c" differently.
        if (!take_comparison().empty()) problem("comparisons do not chain; join them with &&");
        if (!a || !b) return {};
        if (symbol == "==" || symbol == "!=") return symbol == "==" ? is_equal(*a, *b) : 1 - is_equal(*a, *b);
        if (symbol == "<" || symbol == ">") return symbol == "<" ? is_less(*a, *b) : is_less(*b, *a);
        return 1 - (symbol == ">=" ? is_less(*a, *b) : is_less(*b, *a));
    }

    /// `decisive` is the truth of an operand that makes the rest irrelevant.
    maybe_size logic(std::string_view symbol, bool decisive, maybe_size (evaluator::*operand)()) {
        maybe_size result = (this->*operand)();
        while (take(symbol)) {
            const bool is_open = truth(result) == !decisive;
            const maybe_size next = operand_if(is_open, operand);
            if (is_open) result = next;
            if (result) result = 1 - is_equal(*result, 0);
        }
        return result;
    }

    maybe_size conjunction() { return logic("&&", false, &evaluator::comparison); }

    maybe_size conditional() {
        const maybe_size test = logic("||", true, &evaluator::conjunction);
        if (!take('?')) return test;
        const maybe_size yes = operand_if(truth(test) == true, &evaluator::conditional);
        require(':');
        const maybe_size no = operand_if(truth(test) == false, &evaluator::conditional);
        if (!test) return {};
        return truth(test) == true ? yes : no;
    }

    maybe_size nested(maybe_size (evaluator::*operand)()) {
        if (++depth_ > max_depth) problem(fmt::format("it is nested more than {} deep", max_depth));
        const maybe_size result = (this->*operand)();
        --depth_;
        return result;
    }

    maybe_size nested_factor() { return nested(&evaluator::factor); }
    maybe_size known(const dim& value) const { return shapes_known_ ? maybe_size(value) : maybe_size(); }

    maybe_size factor() {
        if (take('-')) return apply('-', 0, nested_factor());
        if (take('+')) return nested_factor();
        if (take('!')) {
            const maybe_size operand = nested_factor();
            return operand ? maybe_size(is_equal(*operand, 0)) : operand;
        }
        if (take('(')) return closed(conditional());
        if (!scope_.quoted.empty() && take('#')) return scope_.quoted[std::stoul(word())];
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

    maybe_size closed(maybe_size value) {
        require(')');
        return value;
    }

    template <class Names>
    dim look_up(const Names* names, const std::string& name, std::string_view what) const {
        if (names != nullptr && names->contains(name)) return names->at(name);
        problem(fmt::format("unknown {0} \"{1}\"; the {0}s are: {2}", what, name,
                            quoted_keys(names != nullptr ? *names : Names{})));
    }

    const tensor_layout* input(const maybe_size& given) const {
        if (skipping_ || !given) return nullptr;
        const int64_t index = given->value();
        if (index < 0 || index >= std::ssize(scope_.inputs))
            problem(fmt::format("there is no input {}; the node has {}", index, scope_.inputs.size()));
        return shapes_known_ ? &scope_.inputs[static_cast<size_t>(index)] : nullptr;
    }

    maybe_size dimension(const tensor_layout* of, const maybe_size& given) const {
        if (of == nullptr || !given) return {};
        const int64_t axis = given->value();
        const int64_t rank = std::ssize(of->shape);
        if (axis < -rank || axis >= rank) problem(fmt::format("{} has no axis {}", to_string(*of), axis));
        return of->shape[static_cast<size_t>(axis < 0 ? axis + rank : axis)];
    }

    maybe_size device_fact(const std::string& name) const {
        if (scope_.device == nullptr) problem("device() cannot be used here");
        const device_info& device = *scope_.device;
        const named_integers facts{{"is_cpu", device.type == device_type::cpu},
                                   {"is_gpu", device.type == device_type::gpu},
                                   {"is_cuda", device.backend == backend::cuda},
                                   {"compute_units", device.compute_units},
                                   {"local_memory_bytes", device.local_memory_bytes},
                                   {"max_work_group_size", device.max_work_group_size},
                                   {"sub_group_size", device.sub_group_size},
                                   {"supports_sub_groups", device.supports_sub_groups},
                                   {"supports_f16", device.supports_f16},
                                   {"supports_bf16", device.supports_bf16},
                                   {"supports_f64", device.supports_f64},
                                   {"float_vector_width", device.float_vector_width},
                                   {"half_vector_width", device.half_vector_width},
                                   {"byte_vector_width", device.byte_vector_width},
                                   {"dot_product_width", device.dot_product_width}};
        return known(look_up(&facts, name, "device fact"));
    }

    maybe_size call(const std::string& name) {
        if (name == "device") return device_fact(word());
        if (name == "attr") return look_up(scope_.attributes, word(), "attribute");
        if (name == "count" || name == "rank") {
            const tensor_layout* of = input(conditional());
            if (of == nullptr) return {};
            return name == "count" ? of->count() : dim(of->rank());
        }
        if (name != "dim" && name != "min" && name != "max" && name != "ceil_div" && name != "round_up") {
            problem("unknown function \"" + name +
                    "\"; the functions are min, max, ceil_div, round_up, dim, count, rank, attr, device");
        }
        const maybe_size a = conditional();
        require(',');
        const maybe_size b = conditional();
        if (name == "dim") return dimension(input(a), b);
        if (!a || !b) return {};
        if (name == "min") return min(*a, *b);
        if (name == "max") return max(*a, *b);
        const maybe_size rest = apply('%', a, b);
        const maybe_size groups = apply('+', apply('/', a, b), rest ? maybe_size(1 - is_equal(*rest, 0)) : rest);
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

dim evaluate(const expr& expression, const expression_scope& scope) {
    return expression.is_number() ? dim(expression.value()) : evaluator(expression.text(), scope, true).run().value();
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
