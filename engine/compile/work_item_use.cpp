#include "compile/work_item_use.hpp"

#include "compile/source_lines.hpp"
#include "ir/build_options.hpp"

namespace clgraft::core {
namespace {

using token_list = std::vector<std::string>;

/// Leaves the tokens as they are unless it finds "void NAME(", and then a whole body.
void erase_function(token_list& tokens, const std::string& name) {
    const token_list heading{"void", name, "("};
    const auto start = std::search(tokens.begin(), tokens.end(), heading.begin(), heading.end());
    int depth = 0;
    for (auto token = start; token != tokens.end() && (depth > 0 || *token != ";"); ++token) {
        if (*token == "{") ++depth;
        if (*token != "}" || --depth != 0) continue;
        tokens.erase(start, token);
        return;
    }
}

work_item_use use_in(token_list tokens) {
    static const std::set<std::string> of_groups{"get_local_id", "get_local_size", "get_enqueued_local_size",
                                                 "get_num_groups", "get_group_id"};
    static const std::set<std::string> in_groups{
        "local",         "__local",         "barrier",          "get_local_linear_id",
        "CLGRAFT_LOCAL", "CLGRAFT_BARRIER", "CLGRAFT_LOCAL_ID", "CLGRAFT_GROUP_ID"};
    constexpr std::array collectives{"work_group_all",       "work_group_any",     "work_group_barrier",
                                     "work_group_broadcast", "work_group_reduce_", "work_group_scan_",
                                     "async_work_group_"};
    tokens.resize(tokens.size() + 3);
    work_item_use use;
    for (size_t i = 0; i + 3 < tokens.size(); ++i) {
        const std::string& word = tokens[i];
        const auto starts = [&](std::string_view prefix) { return word.starts_with(prefix); };
        const bool is_collective =
            std::any_of(collectives.begin(), collectives.end(), starts) || word.find("sub_group_") != word.npos;
        use.groups = use.groups || is_collective || of_groups.contains(word) || in_groups.contains(word);
        use.global_id = use.global_id || word == "CLGRAFT_GLOBAL_ID";
        if (word != "get_global_id" && word != "get_global_size" && !of_groups.contains(word)) continue;
        const bool is_first = tokens[i + 2] == "0" && tokens[i + 3] == ")";
        use.global_id = use.global_id || (is_first && word == "get_global_id");
        use.dimensions = use.dimensions || !is_first;
    }
    return use;
}

} // namespace

work_item_use find_work_item_use(const custom_gpu_primitive& kernel, const std::string& entry_point,
                                 const driver::signature_table& kernels, source_library& sources) {
    token_list code;
    token_list macros;
    // clgraft's own headers define macros for groups, whether a kernel uses them or not.
    const std::shared_ptr<const expanded_source> source = sources.expand(kernel, backend::opencl, own_headers::keep);
    for (const source_line& line : split_source(source->text, "the kernel")) {
        if (line.directive.empty()) append_tokens(line.code, code);
        if (line.directive == "define") append_tokens(line.operand, macros);
    }
    for (const define& item : kernel.defines) append_tokens(item.value, macros);
    for (const define& item : defines_of(kernel.build_options)) append_tokens(item.value, macros);
    for (const auto& other : kernels) {
        // A kernel may call another.
        const std::string& name = other.first;
        const auto uses = std::count(code.begin(), code.end(), name) + std::count(macros.begin(), macros.end(), name);
        if (name != entry_point && uses == 1) erase_function(code, name);
    }
    code.insert(code.end(), macros.begin(), macros.end());
    return use_in(std::move(code));
}

} // namespace clgraft::core
