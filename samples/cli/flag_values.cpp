#include "flag_values.hpp"

#include <regex>

namespace cli {

using namespace clgraft;

namespace {

expr parse_size(const std::string& text) {
    int64_t number = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    return parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() ? expr(number) : expr(text);
}

} // namespace

bool is_name(const std::string& text) { return std::regex_match(text, std::regex(R"([A-Za-z_]\w*)")); }

std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& item) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos || !is_name(item.substr(0, equals))) return std::nullopt;
    return std::pair(item.substr(0, equals), item.substr(equals + 1));
}

std::map<std::string, std::string> assign_files(const std::vector<std::string>& given,
                                                const std::vector<std::string>& names, const std::string& flag) {
    std::map<std::string, std::string> files;
    for (const std::string& item : given) {
        std::string name;
        for (const std::string& candidate : names) {
            if (item.starts_with(candidate + '=') && candidate.size() > name.size()) name = candidate;
        }
        const std::string file = name.empty() ? item : item.substr(name.size() + 1);
        if (name.empty() && names.size() == 1 && item.find('=') == std::string::npos) name = names.front();
        if (name.empty())
            refuse("{} {}: expected NAME=FILE.npy, where NAME is one of: {}", flag, item, fmt::join(names, ", "));
        if (!files.emplace(name, file).second) refuse("{} names \"{}\" twice", flag, name);
    }
    return files;
}

expr_list parse_sizes(std::string text) {
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    if (std::regex_match(text, std::regex(R"(\d+(x\d+)+)"))) std::replace(text.begin(), text.end(), 'x', ',');
    expr_list sizes;
    int depth = 0;
    for (size_t start = 0, at = 0; !text.empty() && at <= text.size(); ++at) {
        depth += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
        if (at < text.size() && (text[at] != ',' || depth != 0)) continue;
        sizes.push_back(parse_size(text.substr(start, at - start)));
        start = at + 1;
    }
    return sizes;
}

layout parse_shape(const std::string& text) {
    const size_t colon = text.find(':');
    if (colon == std::string::npos) return {data_type::unset, parse_sizes(text)};
    return {parse_data_type(text.substr(0, colon)), parse_sizes(text.substr(colon + 1))};
}

} // namespace cli
