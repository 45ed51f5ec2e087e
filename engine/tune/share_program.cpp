#include "tune/share_program.hpp"

#include "compile/kernel_source.hpp"
#include "compile/kernel_text.hpp"
#include "compile/source_lines.hpp"
#include "ir/build_options.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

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
    std::vector<std::string> tokens;
    for (const source_line& line : split_source(source->text, "the kernel")) {
        if (line.directive.empty()) append_tokens(line.code, tokens);
    }
    std::set<std::string> names = file_scope_names(tokens);
    for (const define& macro : defines_of(kernel.build_options)) names.erase(leading_word(macro.name));
    std::erase_if(names, [&](const std::string& name) {
        return name.starts_with("__") || is_unit_name(name) || lower_case(name).starts_with("clgraft_") ||
               source->macros.contains(name) || !source->words.contains(name);
    });
    names.insert(kernel.kernel_entry_point);
    std::string renames;
    for (const std::string& name : names) renames += fmt::format("#define {0} {1}{0}\n", name, renamed_prefix);
    kernel.kernels_code.insert(kernel.kernels_code.begin(), renames);
    kernel.kernel_entry_point.insert(0, renamed_prefix);
    call.generated = true;
}

} // namespace clgraft::core
