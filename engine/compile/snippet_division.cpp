#include "compile/snippet_division.hpp"

#include "compile/source_lines.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <set>

namespace clgraft::core {
namespace {

/// Knows C's grammar as far as products go. Whatever else it meets, it copies.
class division_rewriter {
public:
    explicit division_rewriter(const std::string& code) {
        std::string space;
        for (const source_line& line : split_source(code, "expression")) {
            if (line.directive.empty()) {
                add_tokens(line.code, space);
            } else {
                space += line.code;
            }
            space.append(line.physical_lines, '\n');
        }
        tokens_.push_back({space, ""});
    }

    std::string rewritten() {
        std::string text = until({});
        return text + take();
    }

private:
    struct token {
        std::string space_before;
        std::string text;
    };
    using word_set = std::set<std::string_view>;

    static size_t token_size(std::string_view code) {
        static const word_set pairs{"++", "--", "->", "&&", "+=", "-=", "*=", "/=", "%=", "&=", "!="};
        return pairs.contains(code.substr(0, 2)) ? 2 : std::max(number_size(code), plain_token_size(code));
    }

    void add_tokens(std::string_view code, std::string& space) {
        while (!code.empty()) {
            const bool is_space = trimmed(code.substr(0, 1)).empty();
            const size_t size = is_space ? 1 : token_size(code);
            if (is_space) space += code.front();
            if (!is_space) tokens_.push_back({std::exchange(space, {}), std::string(code.substr(0, size))});
            code.remove_prefix(size);
        }
    }

    /// Empty at the end.
    std::string_view peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)].text; }

    std::string take() {
        if (next_ == tokens_.size()) return {};
        const token& taken = tokens_[next_++];
        return taken.space_before + taken.text;
    }

    /// Up to one of these tokens, or to the end. A colon that answers a question mark is passed.
    std::string until(const word_set& ends) {
        // The compiler's own limit is 256.
        if (++depth_ > 300) refuse("its expression is nested too deeply");
        static const word_set headings{"if", "for", "while", "switch"};
        std::string text;
        for (int questions = 0; !peek().empty() && (!ends.contains(peek()) || (peek() == ":" && questions > 0));) {
            questions += (peek() == "?" ? 1 : 0) - (peek() == ":" ? 1 : 0);
            if (headings.contains(peek()) && peek(1) == "(") {
                text += take();
                text += group();
            } else if (peek() == "{") {
                text += group();
            } else if (const std::string found = product(); found.empty()) {
                text += take();
            } else {
                text += found;
                // Here these are binary operators, and do not start an operand.
                if (peek() == "+" || peek() == "-" || peek() == "&") text += take();
            }
        }
        --depth_;
        return text;
    }

    std::string group() {
        std::string text = take();
        text += until({")", "]", "}"});
        return text + take();
    }

    /// Empty where no operand starts.
    std::string operand() {
        static const word_set prefixes{"+", "-", "!", "~", "*", "&", "++", "--"};
        static const word_set keywords{"return", "else", "do", "case", "if", "for", "while", "switch"};
        static const word_set types{"bool",  "char", "uchar", "short",  "ushort",   "int",   "uint",    "long",
                                    "ulong", "half", "float", "signed", "unsigned", "const", "private", "size_t"};
        std::string text;
        while (true) {
            if (prefixes.contains(peek()) || (peek() == "sizeof" && peek(1) != "(")) {
                text += take();
            } else if (peek() == "(") {
                const bool names_type = types.contains(peek(1));
                text += group();
                if (!names_type && !starts_word(peek()) && peek() != "(") break;
            } else {
                const bool is_literal = peek() == "{" && !text.empty();
                if (is_literal || (starts_word(peek()) && !keywords.contains(peek())))
                    text += is_literal ? group() : take();
                break;
            }
        }
        while (!text.empty()) {
            if (peek() == "(" || peek() == "[") {
                text += group();
            } else if (peek() == "++" || peek() == "--") {
                text += take();
            } else if (peek() == "." || peek() == "->") {
                text += take();
                text += take();
            } else {
                break;
            }
        }
        return text;
    }

    static bool starts_word(std::string_view text) {
        return !text.empty() && (is_word_character(text.front()) || text.front() == '\'' || number_size(text) != 0);
    }

    static std::string quotient(const std::string& top, const std::string& bottom) {
        const bool is_outer = (top + bottom).find("clgraft_any_divide") != std::string::npos;
        return fmt::format(" clgraft_{}_divide(({}), ({}))", is_outer ? "outer" : "any", top, bottom);
    }

    /// The space before the next token, which is dropped.
    std::string drop() { return tokens_[next_++].space_before; }

    std::string product() {
        std::string text = operand();
        if (!text.empty() && peek() == "/=") {
            // The target is named once, as it may have effects.
            text = fmt::format(" ({{ __auto_type cg_target = &({}); *cg_target ={}", text, drop());
            return text +
                   fmt::format(" clgraft_outer_divide(*cg_target, ({})); }})", until({";", ",", ":", ")", "]", "}"}));
        }
        while (!text.empty() && (peek() == "*" || peek() == "/" || peek() == "%")) {
            if (peek() == "/") {
                text += drop();
                text = quotient(text, operand());
            } else {
                text += take();
                text += operand();
            }
        }
        return text;
    }

    std::vector<token> tokens_;
    size_t next_ = 0;
    int depth_ = 0;
};

} // namespace

std::string with_own_division(const std::string& code) { return division_rewriter(code).rewritten(); }

} // namespace clgraft::core
