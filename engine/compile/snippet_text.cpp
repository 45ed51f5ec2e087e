#include "compile/snippet_text.hpp"

#include <array>

#include "compile/snippet_division.hpp"
#include "compile/source_lines.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

/// Gives each floating literal without a suffix an f. Otherwise 0.1 would be a double on some devices, and in some
/// kernels that a snippet is fused into.
std::string with_float_literals(std::string_view code) {
    std::string result;
    while (!code.empty()) {
        const size_t number = number_size(code);
        const std::string_view token = code.substr(0, std::max({size_t{1}, number, leading_word(code).size()}));
        code.remove_prefix(token.size());
        result += token;
        const bool is_hex = token.starts_with("0x") || token.starts_with("0X");
        const bool is_real = number != 0 && token.find_first_of(is_hex ? "pP" : ".eE") != std::string_view::npos;
        if (is_real && (is_digit(token.back()) || token.back() == '.')) result += 'f';
    }
    return result;
}

/// Sends calls to clgraft's versions: of min, max, clamp and abs, which take any mix of scalars as OpenCL's do not; and
/// perhaps of the functions that a CPU driver cannot vectorise, and of a square root that the driver rounds badly.
std::string with_own_functions(std::string_view code, own_functions own) {
    std::string result;
    const char* copied = code.data();
    for (const std::string_view word : words_of(code)) {
        const bool is_math =
            (own.math &&
             std::ranges::count(std::array{"exp", "log", "tanh", "erf", "sin", "cos", "rint"}, word) != 0) ||
            (own.rounding && word == "sqrt");
        const bool is_generic = word == "min" || word == "max" || word == "clamp" || word == "abs";
        if ((!is_math && !is_generic) || !trimmed({word.end(), code.end()}).starts_with('(')) continue;
        result.append(copied, word.data()) += is_math ? "clgraft_" : "clgraft_any_";
        copied = word.data();
    }
    return result.append(copied, code.end());
}

/// A double, or a vector: also as part of a name such as convert_float4.
bool names_wider_type(std::string_view word) {
    const std::string_view stem = word.substr(0, word.find_last_not_of("0123456789") + 1);
    const auto elements = {"float", "char", "short", "int", "long"};
    return stem.ends_with("double") ||
           (stem != word &&
            std::any_of(elements.begin(), elements.end(), [&](const char* type) { return stem.ends_with(type); }));
}

} // namespace

snippet_text prepare_snippet(const std::string& written, own_functions own, bool on_doubles) {
    snippet_text result{normalise_source(written, "expression"), true, {}};
    std::string statements;
    bool is_scalar_float = true;
    bool has_plain_syntax = true;
    for (const source_line& line : split_source(result.code, "expression")) {
        if (line.directive == "define") result.macros.push_back(leading_word(line.operand));
        has_plain_syntax = has_plain_syntax && (line.directive.empty() || line.directive == "pragma");
        if (line.directive.empty()) statements += line.code + ' ';
        for (const std::string_view word : words_of(line.code)) {
            result.is_expression = result.is_expression && word != "return";
            is_scalar_float = is_scalar_float && !names_wider_type(word);
            has_plain_syntax = has_plain_syntax && word != "typedef";
        }
    }
    const size_t last = statements.find_last_not_of("; ");
    if (last == std::string::npos) fail(status::attribute_not_set, "its expression is empty");
    if (result.is_expression && statements.find(';') < last) {
        refuse("its expression has several statements, so it must give its result with `return`");
    }
    if (on_doubles) result.code = with_own_functions(result.code, {});
    if (on_doubles || !is_scalar_float) return result;
    result.code = with_own_functions(with_float_literals(result.code), own);
    if (own.rounding && has_plain_syntax) result.code = with_own_division(result.code);
    return result;
}

} // namespace clgraft::core
