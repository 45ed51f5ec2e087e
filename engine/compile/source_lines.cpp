#include "compile/source_lines.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

/// Reads characters with continuations taken out.
struct cursor {
    std::string_view text;
    size_t position = 0;

    char peek() {
        while (position < text.size() && text[position] == '\\') {
            const size_t next = text.find_first_not_of(" \t", position + 1);
            if (next == std::string_view::npos || text[next] != '\n') break;
            position = next + 1;
        }
        return position < text.size() ? text[position] : '\0';
    }

    bool at_line_end() { return peek() == '\n' || peek() == '\0'; }

    char take() {
        const char taken = peek();
        position += taken != '\0' ? 1 : 0;
        return taken;
    }

    bool take(char wanted) { return peek() == wanted && take() == wanted; }
};

bool skip_block_comment(cursor& input) {
    for (char c = input.take(); c != '\0'; c = input.take()) {
        if (c == '*' && input.take('/')) return true;
    }
    return false;
}

void copy_literal(cursor& input, char quote, std::string& code) {
    for (bool escaped = false; !input.at_line_end();) {
        code += input.take();
        if (code.back() == quote && !escaped) return;
        escaped = !escaped && code.back() == '\\';
    }
}

std::string read_code(cursor& input, const std::string& origin) {
    std::string code;
    while (!input.at_line_end()) {
        const std::string_view before = input.text.substr(0, input.position);
        const char c = input.take();
        if (c == '/' && input.take('/')) {
            while (!input.at_line_end()) input.take();
        } else if (c == '/' && input.take('*')) {
            if (!skip_block_comment(input)) {
                fail(status::build_failed, "{}:{}: a /* comment is never closed", origin,
                     1 + std::count(before.begin(), before.end(), '\n'));
            }
            code += ' ';
        } else {
            code += c;
            if (c == '"' || c == '\'') copy_literal(input, c, code);
        }
    }
    return std::string(trimmed(code));
}

} // namespace

std::string normalise_source(std::string_view text, const std::string& origin) {
    if (text.find('\0') != std::string_view::npos) {
        refuse("{} holds NUL bytes: it is UTF-16 or binary. Save it as UTF-8", origin);
    }
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    std::string result;
    result.reserve(text.size());
    for (size_t i = 0; i < text.size(); ++i) {
        if (!text.substr(i).starts_with("\r\n")) result += text[i] == '\r' ? '\n' : text[i];
    }
    return result;
}

std::vector<source_line> split_source(std::string_view text, const std::string& origin) {
    std::vector<source_line> lines;
    for (cursor input{text}; input.position < text.size(); input.take()) {
        const size_t start = input.position;
        source_line& line = lines.emplace_back();
        line.code = read_code(input, origin);
        line.text = text.substr(start, input.position - start);
        line.physical_lines += static_cast<size_t>(std::count(line.text.begin(), line.text.end(), '\n'));
        if (!line.code.starts_with('#')) continue;
        const std::string_view rest = trimmed(std::string_view(line.code).substr(1));
        line.directive = leading_word(rest);
        line.operand = trimmed(rest.substr(line.directive.size()));
    }
    return lines;
}

std::vector<std::string_view> words_of(std::string_view code) {
    std::vector<std::string_view> words;
    for (const auto* end = code.begin(); end != code.end();) {
        const auto* start = std::find_if(end, code.end(), is_word_character);
        end = std::find_if_not(start, code.end(), is_word_character);
        if (start != end) words.emplace_back(start, end);
    }
    return words;
}

size_t number_size(std::string_view code) {
    const std::string_view digits = code.substr(code.starts_with('.') ? 1 : 0);
    if (digits.empty() || !is_digit(digits.front())) return 0;
    const std::string_view exponents = code.starts_with("0x") || code.starts_with("0X") ? "pP" : "eE";
    size_t size = 1;
    const auto continues = [&](char c) {
        const bool is_sign = (c == '+' || c == '-') && exponents.find(code[size - 1]) != std::string_view::npos;
        return is_word_character(c) || c == '.' || is_sign;
    };
    while (size < code.size() && continues(code[size])) ++size;
    return size;
}

size_t plain_token_size(std::string_view code) {
    if (code.front() != '"' && code.front() != '\'') return std::max<size_t>(leading_word(code).size(), 1);
    size_t size = 1;
    while (size < code.size() && code[size] != code.front()) size += code[size] == '\\' ? 2 : 1;
    return std::min(size + 1, code.size());
}

void append_tokens(std::string_view code, std::vector<std::string>& tokens) {
    for (code = trimmed(code); !code.empty(); code = trimmed(code)) {
        const size_t size = plain_token_size(code);
        tokens.emplace_back(code.substr(0, size));
        code.remove_prefix(size);
    }
}

std::string with_own_macros(const std::vector<std::string>& names, const std::string& source) {
    std::string before;
    std::string after;
    for (const std::string& name : names) {
        before += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", name);
        after += fmt::format("#undef {0}\n#pragma pop_macro(\"{0}\")\n", name);
    }
    return before + source + after;
}

} // namespace clgraft::core
