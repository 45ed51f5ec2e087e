#include "kernel_text.hpp"

#include <fstream>
#include <set>

namespace cli {
namespace {

using token_list = std::vector<std::string>;

/// Words, and other characters one by one.
token_list read_tokens(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const auto in_word = [&](size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
    };
    token_list tokens;
    for (size_t at = 0; at < text.size();) {
        size_t end = at + 1;
        if (text.compare(at, 2, "//") == 0) {
            end = text.find_first_of("\r\n", at);
        } else if (text.compare(at, 2, "/*") == 0) {
            end = std::min(text.find("*/", at + 2), text.size()) + 2;
        } else if (std::isspace(static_cast<unsigned char>(text[at])) == 0) {
            while (in_word(at) && in_word(end)) ++end;
            tokens.push_back(text.substr(at, end - at));
        }
        at = end;
    }
    return tokens;
}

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

} // namespace

work_item_use find_work_item_use(const std::string& path, const std::string& entry_point,
                                 const std::vector<clgraft::kernel_signature>& kernels) {
    const std::set<std::string> of_groups{"get_local_id", "get_local_size", "get_group_id", "get_num_groups"};
    const std::set<std::string> shared{"local", "__local", "barrier"};
    token_list tokens = read_tokens(path);
    for (const clgraft::kernel_signature& other : kernels) {
        // A kernel may call another.
        if (other.entry_point != entry_point && std::count(tokens.begin(), tokens.end(), other.entry_point) == 1)
            erase_function(tokens, other.entry_point);
    }
    tokens.resize(tokens.size() + 3);
    work_item_use use;
    for (size_t i = 0; i + 3 < tokens.size(); ++i) {
        const std::string& word = tokens[i];
        use.has_groups = use.has_groups || of_groups.contains(word) || shared.contains(word) ||
                         word.starts_with("work_group_") || word.find("sub_group_") != std::string::npos;
        if (word != "get_global_id" && word != "get_global_size" && !of_groups.contains(word)) continue;
        const bool is_first = tokens[i + 2] == "0" && tokens[i + 3] == ")";
        use.has_global_id = use.has_global_id || (is_first && word == "get_global_id");
        use.has_more_dimensions = use.has_more_dimensions || !is_first;
    }
    return use;
}

} // namespace cli
