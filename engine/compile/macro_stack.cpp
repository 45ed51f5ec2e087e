#include "compile/macro_stack.hpp"

#include "compile/source_lines.hpp"
#include "ir/build_options.hpp"
#include "ir/text.hpp"

#include <map>
#include <optional>
#include <vector>

namespace clgraft::core {
namespace {

struct macro_state {
    /// What follows #define; empty if the macro is undefined, and nothing if only the preprocessor can tell.
    std::optional<std::string> definition = "";
    std::vector<std::optional<std::string>> pushed;
};

using macro_table = std::map<std::string, macro_state>;

/// Follows one line. Returns what replaces it, if anything does.
std::optional<std::string> follow(const source_line& line, bool is_conditional, macro_table& macros) {
    if (line.directive == "define" || line.directive == "undef") {
        std::optional<std::string>& definition = macros[leading_word(line.operand)].definition;
        definition = line.directive == "define" ? line.operand : "";
        if (is_conditional) definition.reset();
    }
    if (line.directive != "pragma") return {};
    const std::vector<std::string_view> words = words_of(line.operand);
    if (words.size() != 2 || (words[0] != "push_macro" && words[0] != "pop_macro")) return {};
    macro_state& macro = macros[std::string(words[1])];
    if (is_conditional) {
        macro = {std::nullopt, {}};
        return {};
    }
    if (words[0] == "push_macro") {
        macro.pushed.push_back(macro.definition);
        return "";
    }
    if (macro.pushed.empty()) return {};
    const std::optional<std::string> saved = macro.pushed.back();
    macro.pushed.pop_back();
    if (!saved || (!saved->empty() && macro.definition != "")) return {};
    macro.definition = saved;
    return saved->empty() ? "#undef " + std::string(words[1]) : "#define " + *saved;
}

} // namespace

std::string without_macro_pragmas(const std::string& source, std::string_view options) {
    if (source.find("push_macro") == std::string::npos) return source;
    macro_table macros;
    for (const define& item : defines_of(options))
        macros[leading_word(item.name)].definition = item.name + " " + item.value;
    std::string result;
    int depth = 0;
    for (const source_line& line : split_source(source, "the source")) {
        depth += line.directive.starts_with("if") ? 1 : 0;
        depth -= line.directive == "endif" ? 1 : 0;
        const std::optional<std::string> replacement = follow(line, depth > 0, macros);
        result.append(replacement ? *replacement : line.text).append(replacement ? line.physical_lines : 1, '\n');
    }
    return result;
}

} // namespace clgraft::core
