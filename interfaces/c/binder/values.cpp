#include "binder/values.hpp"

#include "ir/scalars.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <charconv>
#include <cmath>

namespace clgraft::binder {
namespace {

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
    Number value{};
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
    return failure == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// `replace` gets each name or number that stands alone as the input of count, dim or rank.
expr replace_inputs(const expr& given, const std::function<std::string(const std::string&)>& replace) {
    if (given.is_number()) return given;
    std::string result;
    for (std::string_view rest = given.text(); !rest.empty();) {
        const std::string word = core::leading_word(rest);
        const size_t size = std::max<size_t>(word.size(), 1);
        result += rest.substr(0, size);
        rest.remove_prefix(size);
        if ((word != "count" && word != "dim" && word != "rank") || !core::trimmed(rest).starts_with('(')) continue;
        const std::string_view inside = core::trimmed(core::trimmed(rest).substr(1));
        const std::string input = core::leading_word(inside);
        const std::string_view after = core::trimmed(inside.substr(input.size()));
        if (input.empty() || !(after.starts_with(',') || after.starts_with(')'))) continue;
        result += '(' + replace(input);
        rest = after;
    }
    return result;
}

size_t position_in(const name_list& inputs, const std::string& name) {
    return static_cast<size_t>(std::find(inputs.begin(), inputs.end(), name) - inputs.begin());
}

} // namespace

std::optional<double> parse_real(std::string_view text) {
    if (text.ends_with('f') && !text.ends_with("inf")) text.remove_suffix(1);
    return parse_all<double>(text.substr(text.starts_with('+') ? 1 : 0));
}

expr parse_integer(const std::string& text) {
    if (const auto whole = parse_all<int64_t>(text)) return *whole;
    if (text == "true" || text == "false") return text == "true" ? 1 : 0;
    if (uint64_t bits = 0; text.starts_with("0x") && text.size() > 2) {
        const auto [end, failure] = std::from_chars(&text[2], text.data() + text.size(), bits, 16);
        if (failure == std::errc{} && end == text.data() + text.size()) return detail::whole_or_digits(bits);
    }
    const std::optional<double> real = parse_all<double>(text);
    // From here on a double has lost digits.
    constexpr double inexact = 0x1p53;
    return real && std::fabs(*real) < inexact && *real == std::trunc(*real) ? expr(static_cast<int64_t>(*real)) : text;
}

std::vector<std::string> split_values(std::string_view text) {
    std::vector<std::string> items(1);
    int depth = 0;
    for (const char c : text) {
        depth += c == '(' ? 1 : c == ')' ? -1 : 0;
        if (c == ',' && depth == 0) {
            items.emplace_back();
        } else if (std::string_view("{}[]").find(c) == std::string_view::npos) {
            items.back() += c;
        }
    }
    for (std::string& item : items) item = std::string(core::trimmed(item));
    return items;
}

expr by_position(const expr& given, const name_list& inputs) {
    return replace_inputs(given, [&](const std::string& input) {
        if (!core::is_identifier(input)) return input;
        const size_t position = position_in(inputs, input);
        if (position == inputs.size())
            core::refuse("in {}, \"{}\" is not among the inputs: {}", given.text(), input, core::quoted_list(inputs));
        return std::to_string(position);
    });
}

expr by_position_or_one(const expr& given, const name_list& inputs) {
    bool is_known = true;
    const expr result = replace_inputs(given, [&](const std::string& input) {
        size_t position = parse_all<size_t>(input).value_or(position_in(inputs, input));
        if (position == inputs.size() && core::is_identifier(input)) position = position_in(inputs, "");
        is_known = is_known && position < inputs.size();
        return std::to_string(position);
    });
    return is_known ? result : expr(1);
}

void rewrite_expressions(custom_gpu_primitive& kernel, const std::function<expr(const expr&)>& rewrite) {
    const auto in_text = [&](std::string& text) {
        if (!text.empty()) text = to_string(rewrite(text));
    };
    const auto in_list = [&](expr_list& items) { std::transform(items.begin(), items.end(), items.begin(), rewrite); };
    const auto in_launch = [&](auto& launch) {
        in_list(launch.gws);
        in_list(launch.lws);
        in_list(launch.global_offset);
        for (std::string& constraint : launch.constraints) in_text(constraint);
        for (define& item : launch.defines) {
            if (item.is_expression) in_text(item.value);
        }
    };
    in_launch(kernel);
    for (layout& wanted : kernel.input_layouts) in_list(wanted.shape);
    for (kernel_variant& variant : kernel.variants) {
        in_launch(variant);
        in_text(variant.guard);
        for (kernel_argument& argument : variant.kernel_arguments) argument.integer = rewrite(argument.integer);
        core::for_each_scalar_of(variant, [&](kernel_argument& scalar) { scalar.integer = rewrite(scalar.integer); });
    }
}

} // namespace clgraft::binder
