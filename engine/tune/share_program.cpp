#include "tune/share_program.hpp"

#include "compile/source_lines.hpp"
#include "ir/build_options.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

/// Words and single symbols, without directives and literals in quotes.
std::vector<std::string> tokens_of(const std::string& text) {
    std::vector<std::string> tokens;
    for (const source_line& line : split_source(text, "the kernel")) {
        if (!line.directive.empty()) continue;
        for (std::string_view rest = line.code; !rest.empty(); rest = trimmed(rest)) {
            size_t size = std::max<size_t>(leading_word(rest).size(), 1);
            if (rest.front() == '"' || rest.front() == '\'') {
                while (size < rest.size() && rest[size] != rest.front()) size += rest[size] == '\\' ? 2 : 1;
                size = std::min(size + 1, rest.size());
            }
            tokens.emplace_back(rest.substr(0, size));
            rest.remove_prefix(size);
        }
    }
    return tokens;
}

bool is_one_of(const std::string& token, std::string_view symbols) {
    return token.size() == 1 && symbols.find(token.front()) != std::string_view::npos;
}

/// The names of functions, variables, types and enumerators.
std::set<std::string> file_scope_names(const std::vector<std::string>& tokens) {
    std::set<std::string> names;
    int depth = 0;
    bool in_initialiser = false;
    bool in_enum = false;
    for (size_t i = 0; i + 1 < tokens.size(); ++i) {
        const std::string& token = tokens[i];
        depth += is_one_of(token, "({[") ? 1 : 0;
        depth -= is_one_of(token, ")}]") ? 1 : 0;
        if (depth == 0 && is_one_of(token, "=,;")) in_initialiser = token == "=";
        if (depth == 0 && (token == "enum" || is_one_of(token, ");}"))) in_enum = token == "enum";
        const bool is_declared = depth == 0 ? !in_initialiser && is_one_of(tokens[i + 1], "([{=,;")
                                            : depth == 1 && in_enum && is_one_of(tokens[i - 1], "{,");
        if (is_declared && is_identifier(token)) names.insert(token);
    }
    for (const char* keyword : {"enum", "struct", "union", "_Pragma", "_Static_assert"}) names.erase(keyword);
    return names;
}

} // namespace

void make_shareable(kernel_call& call, source_library& sources) {
    custom_gpu_primitive& kernel = call.descriptor;
    const std::shared_ptr<const expanded_source> source = sources.expand(kernel, backend::opencl);
    std::set<std::string> names = file_scope_names(tokens_of(source->text));
    for (const std::string& macro : macros_of(kernel.build_options)) names.erase(macro);
    std::erase_if(names, [&](const std::string& name) {
        return name.starts_with("__") || name.starts_with("unit_") || lower_case(name).starts_with("clgraft_") ||
               source->macros.contains(name) || !source->words.contains(name);
    });
    names.insert(kernel.kernel_entry_point);
    std::string renames;
    for (const std::string& name : names) renames += fmt::format("#define {0} unit_own_{0}\n", name);
    kernel.kernels_code.insert(kernel.kernels_code.begin(), renames);
    kernel.kernel_entry_point.insert(0, "unit_own_");
    call.generated = true;
}

} // namespace clgraft::core
