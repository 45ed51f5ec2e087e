#include "kernel_flags.hpp"

#include "console.hpp"

#include <charconv>
#include <regex>

namespace cli {

using namespace clgraft;

assignments::assignments(std::string flag, const std::vector<std::string>& items, bool needs_values)
    : flag_(std::move(flag)) {
    for (const std::string& item : items) {
        const auto parts = needs_values ? split_assignment(item) : std::pair(item, std::string());
        if (!parts) refuse("{} {}: expected NAME=VALUE, with the name of one of the kernel's parameters", flag_, item);
        if (!values_.insert(*parts).second) refuse("{} names \"{}\" twice", flag_, parts->first);
    }
}

std::optional<std::string> assignments::take(const std::string& name) {
    const auto taken = values_.extract(name);
    return taken ? std::optional(taken.mapped()) : std::nullopt;
}

void assignments::refuse_leftovers(const std::string& fitting) const {
    if (!values_.empty()) refuse("{} names \"{}\", which is not {}", flag_, values_.begin()->first, fitting);
}

std::optional<std::pair<std::string, std::string>> split_assignment(const std::string& item) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos || !std::regex_match(item.substr(0, equals), std::regex(R"([A-Za-z_]\w*)")))
        return std::nullopt;
    return std::pair(item.substr(0, equals), item.substr(equals + 1));
}

expr parse_expression(const std::string& text, const std::vector<std::string>& inputs) {
    int64_t number = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    if (parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size()) return number;
    static const std::regex named(R"(\b(count|dim|rank)\s*\(\s*([A-Za-z_]\w*)\s*([,)]))");
    std::string result;
    std::string rest = text;
    for (std::smatch found; std::regex_search(rest, found, named); rest = found.suffix().str()) {
        auto input = std::find(inputs.begin(), inputs.end(), found.str(2));
        if (input == inputs.end()) input = std::find(inputs.begin(), inputs.end(), "");
        if (input == inputs.end())
            refuse("in {}, \"{}\" is not among the inputs: {}", text, found.str(2), fmt::join(inputs, ", "));
        result += fmt::format("{}{}({}{}", found.prefix().str(), found.str(1), input - inputs.begin(), found.str(3));
    }
    return result + rest;
}

expr_list parse_sizes(std::string text, const std::vector<std::string>& inputs) {
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    if (std::regex_match(text, std::regex(R"(\d+(x\d+)+)"))) std::replace(text.begin(), text.end(), 'x', ',');
    expr_list sizes;
    int depth = 0;
    for (size_t start = 0, at = 0; !text.empty() && at <= text.size(); ++at) {
        depth += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
        if (at < text.size() && (text[at] != ',' || depth != 0)) continue;
        sizes.push_back(parse_expression(text.substr(start, at - start), inputs));
        start = at + 1;
    }
    return sizes;
}

layout parse_shape(const std::string& text, const std::vector<std::string>& inputs) {
    const size_t colon = text.find(':');
    const data_type type = colon != std::string::npos ? parse_data_type(text.substr(0, colon)) : data_type::unset;
    const std::string sizes = colon != std::string::npos ? text.substr(colon + 1) : text;
    const auto input = std::find(inputs.begin(), inputs.end(), sizes);
    if (input != inputs.end()) return layout::like(static_cast<size_t>(input - inputs.begin()), type);
    return {type, parse_sizes(sizes, inputs)};
}

std::optional<double> parse_real(std::string text) {
    if (text.ends_with('f') && !text.ends_with("inf")) text.pop_back();
    double value = 0;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
    return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

} // namespace cli
