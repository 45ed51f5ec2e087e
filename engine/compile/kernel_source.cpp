#include "compile/kernel_source.hpp"

#include "compile/templates.hpp"

#include "compile/cache_entry.hpp"
#include "compile/snippet_writer.hpp"
#include "compile/source_lines.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <regex>
#include <sstream>

namespace clgraft::core {
namespace {

/// Follows the #line directives of `text` up to a physical line, for compilers whose logs ignore them.
source_place follow_line_directives(const std::string& text, size_t physical_line) {
    static const std::regex directive(R"re(#line (\d{1,9})(?: "(.*)")?)re");
    source_place current{"", 1};
    std::istringstream lines(text);
    std::string line;
    for (size_t number = 1; number < physical_line && std::getline(lines, line); ++number) {
        ++current.line;
        std::smatch parts;
        if (!line.starts_with("#line") || !std::regex_match(line, parts, directive)) continue;
        current.line = std::stoul(parts[1]);
        if (parts[2].matched) current.file = parts[2];
    }
    return current;
}

/// The item that a placeholder such as "clgraft_file_2" stands for, or null.
const std::string* named_by(std::string_view label, std::string_view prefix, const std::vector<std::string>& items) {
    for (size_t i = 0; i < items.size(); ++i) {
        if (label == fmt::format("{}{}", prefix, i)) return &items[i];
    }
    return nullptr;
}

struct mapped_line {
    std::string text;
    /// The node whose snippet the line points into, if any.
    std::string node;
};

mapped_line map_log_line(std::string rest, const kernel_source& source) {
    // Clang writes FILE:LINE and NVRTC FILE(LINE). PoCL adds the place in the macro that a token came from.
    static const std::regex place(R"((clgraft_(?:file|snippet)_\d+|\binput\.cl)(?::(\d{1,9})|\((\d{1,9})\)))");
    mapped_line result;
    for (std::smatch found; std::regex_search(rest, found, place); rest = found.suffix().str()) {
        const source_place at = source.place(found[1], std::stoul(found[found[2].matched ? 2 : 3]));
        if (result.node.empty()) result.node = at.node;
        result.text += fmt::format("{}{}:{}", found.prefix().str(), at.file, at.line);
    }
    result.text += rest;
    return result;
}

std::string define_lines(const std::vector<define>& defines) {
    std::string result = "#line 1 \"defines\"\n";
    for (const define& item : defines) {
        result += "#define " + item.name;
        // On one line, a comment would take in the lines that followed it.
        const std::string value = normalise_source(item.value, item.name);
        for (const source_line& line : split_source(value, item.name)) result += " " + line.code;
        result += "\n\n";
    }
    return result;
}

bool may_align(const kernel_source& source) {
    return std::ranges::any_of(std::array{"aligned", "__aligned__", "_Alignas"}, [&](const char* word) {
        return source.body->words.contains(word) || source.defines.find(word) != std::string::npos;
    });
}

} // namespace

kernel_source make_kernel_source(const kernel_call& call, const std::string& node, const driver::device_facts& device,
                                 source_library& sources) {
    const custom_gpu_primitive& kernel = call.descriptor;
    const bool cuda = device.backend == backend::cuda;
    kernel_source source{{},
                         define_lines(kernel.defines),
                         sources.expand(kernel, device.backend),
                         cuda && !kernel.cuda_entry_point.empty() ? kernel.cuda_entry_point : kernel.kernel_entry_point,
                         call.generated,
                         node,
                         call.snippet_nodes,
                         call.template_type};
    if (device.misaligns_structs && may_align(source)) {
        for (const char* word : {"kernel", "__kernel"})
            source.defines += fmt::format("#define {0} {0} __attribute__((always_inline))\n", word);
    }
    if (!device.supports_f16)
        source.lacks.emplace_back(
            "half",
            "half arithmetic (cl_khr_fp16). A kernel that is written on INPUT0_TYPE or T alone would run in f32");
    if (!device.supports_f64) source.lacks.emplace_back("double", "doubles (cl_khr_fp64)");
    if (!device.supports_images && !cuda) source.lacks.emplace_back("image", "images");
    hasher key;
    key.add(cache_format_version).add(to_string(device.backend)).add(device.platform).add(device.name);
    key.add(device.driver_version).add(device.compiler_identity).add(source.body->hash).add(source.generated);
    // An OpenCL program holds all of its source's kernels; a CUDA one only those that were asked for.
    key.add(cuda ? source.entry_point : "");
    key.add(source.defines).add(source.template_type);
    source.key = key.result();
    return source;
}

std::string kernel_source::text(bool as_template) const {
    std::string before;
    if (!template_type.empty())
        before = as_template ? fmt::format("#define {} {}\n", template_name, template_type) : "\n";
    for (const std::string& word : body->words) {
        if (generated && is_unit_name(word)) before += fmt::format("#define {0} {0}{1}\n", word, suffix());
    }
    return before + defines + body->text;
}

bool kernel_source::is_clearly_template() const {
    static const std::regex defined(fmt::format(R"((\b|-D){}\b)", template_name));
    return !template_type.empty() && !std::regex_search(body->options + ' ' + defines, defined) &&
           kernel_text(body->text).lacks_type(template_name);
}

bool kernel_source::needs_template(const error& raw) const {
    // As clang and NVRTC word it.
    static const std::regex unknown(
        fmt::format(R"(unknown type name '{0}'|identifier "{0}" is undefined)", template_name));
    return !template_type.empty() && std::regex_search(raw.build_log(), unknown);
}

std::string kernel_source::batch_text() const {
    std::string after;
    for (const std::string& word : body->words) {
        if (is_unit_name(word)) after += fmt::format("#undef {}\n", word);
    }
    for (const std::string& macro : body->macros) after += fmt::format("#undef {}\n", macro);
    return text() + after;
}

source_place kernel_source::place(const std::string& label, size_t line) const {
    source_place at = label == "input.cl" ? follow_line_directives(text(), line) : source_place{label, line};
    if (const std::string* file = named_by(at.file, file_placeholder, body->files)) return {*file, at.line};
    if (const std::string* owner = named_by(at.file, snippet_placeholder, snippet_nodes))
        return {fmt::format("the expression of \"{}\"", *owner), at.line, *owner};
    return at;
}

error kernel_source::explain(const error& raw) const {
    std::string log;
    mapped_line first_error;
    std::istringstream lines(raw.build_log());
    for (std::string line; std::getline(lines, line);) {
        const mapped_line mapped = map_log_line(line, *this);
        if (first_error.text.empty() && lower_case(line).find("error") != std::string::npos) first_error = mapped;
        log += mapped.text + '\n';
    }
    const std::string culprit = first_error.node.empty() ? node : first_error.node;
    std::string detail = first_error.text.empty() ? "" : ": " + first_error.text;
    for (const auto& [type, lacking] : lacks) {
        const auto has = [&](const std::string& start) { return first_error.text.find(start) != std::string::npos; };
        if (has(fmt::format("'{}", type)) || has(fmt::format(" {}'", type)))
            detail += fmt::format(". The device has no {}", lacking);
    }
    const std::string place = culprit.empty() ? "" : fmt::format("node \"{}\": ", culprit);
    return {raw.code(), place + raw.what() + detail, culprit, log};
}

} // namespace clgraft::core
