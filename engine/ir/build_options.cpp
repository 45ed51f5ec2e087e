#include "ir/build_options.hpp"

#include "ir/text.hpp"

namespace clgraft::core {

std::vector<std::string> split_options(std::string_view options) {
    std::vector<std::string> tokens(1);
    char quote = '\0';
    for (const char c : options) {
        if (c == quote) {
            quote = '\0';
        } else if (quote == '\0' && (c == '"' || c == '\'')) {
            quote = c;
        }
        if (quote != '\0' || !is_space(c)) {
            tokens.back() += c;
        } else if (!tokens.back().empty()) {
            tokens.emplace_back();
        }
    }
    if (tokens.back().empty()) tokens.pop_back();
    return tokens;
}

std::string without_quotes(std::string_view token) {
    std::string result;
    for (size_t open = 0; (open = token.find_first_of("\"'")) != std::string_view::npos;) {
        const size_t close = token.find(token[open], open + 1);
        if (close == std::string_view::npos) break;
        result.append(token.substr(0, open)).append(token.substr(open + 1, close - open - 1));
        token.remove_prefix(close + 1);
    }
    return result.append(token);
}

std::vector<define> defines_of(std::string_view options) {
    std::vector<define> defines;
    const std::vector<std::string> tokens = split_options(options);
    for (size_t i = 0; i < tokens.size(); ++i) {
        if (!tokens[i].starts_with("-D")) continue;
        const std::string text =
            without_quotes(tokens[i] == "-D" && i + 1 < tokens.size() ? tokens[++i] : tokens[i].substr(2));
        const size_t equals = text.find('=');
        defines.push_back({text.substr(0, equals), equals == std::string::npos ? "1" : text.substr(equals + 1)});
    }
    return defines;
}

bool relaxes_math(std::string_view options) {
    const auto parts = {"-math",    "_math",          "no-signed-zeros", "denorms-are-zero",
                        "ftz=true", "prec-div=false", "prec-sqrt=false"};
    return std::any_of(parts.begin(), parts.end(),
                       [&](const char* part) { return options.find(part) != std::string_view::npos; });
}

} // namespace clgraft::core
