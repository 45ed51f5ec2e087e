// The types and sizes of parameters come from a probe, which the driver compiles once and the cache keeps. clgraft
// scans source only for these facts:
// - Which calls read or write an image, which parameters name T, and a CUDA kernel's name, its parameters' names and
//   its extern __shared__ array. No compiler reports them, so this file finds them.
// - Which work-item functions a kernel calls (work_item_use). No driver reports it, and a probe adds 0.2 s to each
//   first build.
// - The macros that push_macro and pop_macro restore (macro_stack). NVRTC ignores those pragmas.
// - Whether a Python Kernel may load wide vectors. No driver reports it, and assuming so would copy most NumPy arrays.
#include "compile/kernel_text.hpp"

#include <cstddef>

#include "compile/source_lines.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

/// The position after the bracket that closes the one at `open`.
size_t past_brackets(const token_list& code, size_t open) {
    int depth = 0;
    for (size_t at = open; at < code.size(); ++at) {
        if (code[at] == "(" || code[at] == "{") ++depth;
        if ((code[at] == ")" || code[at] == "}") && --depth == 0) return at + 1;
    }
    return code.size();
}

std::vector<token_list> split_parameters(const token_list& code, size_t open, size_t close) {
    std::vector<token_list> parameters(1);
    int depth = 0;
    for (size_t at = open + 1; at < close; ++at) {
        depth += code[at] == "(" || code[at] == "<" ? 1 : code[at] == ")" || code[at] == ">" ? -1 : 0;
        depth == 0 && code[at] == "," ? void(parameters.emplace_back()) : parameters.back().push_back(code[at]);
    }
    if (parameters.back().empty() || parameters.back() == token_list{"void"}) parameters.pop_back();
    return parameters;
}

/// Looks back from a heading for `template <typename T>`.
std::string type_parameter_before(const token_list& code, size_t start) {
    while (start > 0 && is_identifier(code[start - 1])) --start;
    const bool is_template = start >= 5 && code[start - 5] == "template" && code[start - 1] == ">" &&
                             (code[start - 3] == "typename" || code[start - 3] == "class");
    return is_template ? code[start - 2] : "";
}

std::vector<kernel_heading> find_headings(const token_list& code) {
    static const std::set<std::string> markers{"kernel", "__kernel", "__global__", "CLGRAFT_KERNEL"};
    std::vector<kernel_heading> headings;
    for (size_t start = 0; start < code.size(); ++start) {
        if (!markers.contains(code[start])) continue;
        // Attributes may stand before the name, and after the parameters. The parameters are the last list of the
        // others.
        size_t open = 0;
        size_t at = start + 1;
        while (at < code.size() && (is_identifier(code[at]) || code[at] == "(")) {
            if (code[at] == "(" && !code[at - 1].starts_with("__attribute") && !code[at - 1].ends_with("__")) open = at;
            at = code[at] == "(" ? past_brackets(code, at) : at + 1;
        }
        if (open == 0 || at == code.size() || code[at] != "{") continue;
        headings.push_back({code[open - 1], split_parameters(code, open, past_brackets(code, open) - 1),
                            type_parameter_before(code, start), start, past_brackets(code, at)});
        start = at;
    }
    return headings;
}

} // namespace

std::string kernel_heading::parameter_name(size_t position) const {
    const token_list& tokens = parameters[position];
    const auto end =
        std::ranges::find_if(tokens, [](const std::string& token) { return token == "[" || token == "="; });
    return end != tokens.begin() && is_identifier(end[-1]) ? end[-1] : "";
}

bool kernel_heading::mentions(size_t position, const std::string& word) const {
    return std::ranges::count(parameters[position], word) != 0;
}

kernel_text::kernel_text(const std::string& source) {
    for (const source_line& line : split_source(source, "the kernel")) {
        if (line.directive.empty()) append_tokens(line.code, code_);
        if (line.directive == "define") add_macro(line.operand);
    }
    headings_ = find_headings(code_);
}

void kernel_text::add_macro(const std::string& value) { append_tokens(value, macros_); }

const kernel_heading* kernel_text::find(const std::string& entry_point) const {
    if (entry_point.empty()) return headings_.size() == 1 ? &headings_.front() : nullptr;
    std::string name = entry_point.substr(0, entry_point.find('<'));
    name.erase(0, name.rfind(':') + 1);
    if (name.starts_with(renamed_prefix)) name.erase(0, renamed_prefix.size());
    const auto found = std::ranges::find(headings_, name, &kernel_heading::name);
    return found != headings_.end() ? &*found : nullptr;
}

token_list kernel_text::reachable_from(const std::string& entry_point) const {
    const kernel_heading* own = find(entry_point);
    token_list tokens;
    auto next = code_.begin();
    for (const kernel_heading& other : headings_) {
        // A kernel may call another. Where macros make the names, any may be the one that is wanted.
        if (own == nullptr || other.name == own->name ||
            code_.begin() + static_cast<std::ptrdiff_t>(other.first) < next ||
            std::ranges::count(code_, other.name) + std::ranges::count(macros_, other.name) > 1)
            continue;
        tokens.insert(tokens.end(), next, code_.begin() + static_cast<std::ptrdiff_t>(other.first));
        next = code_.begin() + static_cast<std::ptrdiff_t>(other.end);
    }
    tokens.insert(tokens.end(), next, code_.end());
    tokens.insert(tokens.end(), macros_.begin(), macros_.end());
    return tokens;
}

bool kernel_text::lacks_type(const std::string& name) const {
    for (size_t at = 2; at + 1 < code_.size(); ++at) {
        if (code_[at] != name) continue;
        const std::string& next = code_[at + 1];
        const std::string& caller = code_[at - 2];
        const bool is_cast =
            code_[at - 1] == "(" && next == ")" && (!is_identifier(caller) || caller == "sizeof" || caller == "return");
        if (!is_cast && next != "*" && (!is_identifier(next) || next.starts_with("__attribute"))) return false;
    }
    const token_list pointer{name, "*"};
    const auto points = [&](const token_list& parameter) {
        return std::search(parameter.begin(), parameter.end(), pointer.begin(), pointer.end()) != parameter.end();
    };
    return std::ranges::count(macros_, name) == 0 && std::ranges::any_of(headings_, [&](const kernel_heading& heading) {
               return std::ranges::any_of(heading.parameters, points);
           });
}

std::set<std::string> image_calls(const token_list& code, const std::string& image) {
    std::set<std::string> direct;
    std::set<std::string> all;
    for (size_t at = 0; at < code.size(); ++at) {
        if (!code[at].starts_with("read_image") && !code[at].starts_with("write_image")) continue;
        std::string letters = code[at].substr(code[at].find("image") + 5);
        if (letters == "h") letters = "f";
        if (letters != "f" && letters != "i" && letters != "ui") continue;
        all.insert(letters);
        if (at + 2 < code.size() && code[at + 2] == image) direct.insert(letters);
    }
    return direct.empty() ? all : direct;
}

std::string dynamic_shared_array(const token_list& code) {
    for (auto token = code.begin(); token != code.end(); ++token) {
        if (*token != "extern") continue;
        const auto end = std::find_if(
            token, code.end(), [](const std::string& next) { return next == "[" || next == ";" || next == "{"; });
        if (end != code.end() && *end == "[" && std::find(token, end, "__shared__") != end) return end[-1];
    }
    return {};
}

} // namespace clgraft::core
