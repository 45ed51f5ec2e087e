#include "ir/text.hpp"
#include "openvino/custom_layer.hpp"
#include "json/json_values.hpp"

#include <pugixml.hpp>

#include <charconv>

namespace clgraft::formats::onnx {
namespace {

namespace fs = std::filesystem;
using core::refuse;
using pugi::xml_node;
using role = custom_layer::buffer::role;

std::string text_of(const xml_node& element, const char* name) {
    return std::string(core::trimmed(element.attribute(name).value()));
}

std::string required_text(const xml_node& element, const char* name) {
    std::string text = text_of(element, name);
    if (text.empty()) core::fail(status::attribute_not_set, "<{}> needs the attribute {}", element.name(), name);
    return text;
}

size_t as_position(std::string_view text, std::string_view what) {
    size_t value = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
    if (parsed.ec != std::errc{} || !core::is_whole_number(text))
        refuse("{} is \"{}\", not an index from 0 up", what, text);
    return value;
}

size_t required_position(const xml_node& element, const char* name) {
    return as_position(required_text(element, name), name);
}

std::optional<size_t> optional_position(const xml_node& element, const char* name) {
    return element.attribute(name).empty() ? std::nullopt : std::optional(required_position(element, name));
}

/// Its letters alone, in lower case.
std::string loosely(const std::string& name) {
    std::string letters = core::lower_case(name);
    std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
    return letters;
}

/// OpenVINO skips what it does not know, so a working file may have it. A name that is all but a known one is refused,
/// since the default would take the place of what the user meant.
void list_unknown(const xml_node& element, std::vector<std::string>& unknown) {
    static const std::map<std::string, std::set<std::string>> known{
        {"CustomLayer",
         {"name", "type", "version", "<Kernel>", "<Buffers>", "<CompilerOptions>", "<WorkSizes>", "<Ignore>"}},
        {"Ignore", {"param", "port-index"}},
        {"Kernel", {"entry", "<Source>", "<Define>"}},
        {"Source", {"filename"}},
        {"Define", {"name", "param", "port-index", "type", "default"}},
        {"Buffers", {"<Tensor>", "<Data>"}},
        {"Tensor", {"arg-index", "port-index", "type", "format", "size"}},
        {"Data", {"name", "arg-index"}},
        {"CompilerOptions", {"options"}},
        {"WorkSizes", {"global", "local", "dim"}}};
    const auto check = [&](const std::string& name) {
        const bool is_known = known.at(element.name()).contains(name);
        for (const std::string& meant : known.at(element.name())) {
            if (!is_known && loosely(meant) == loosely(name))
                refuse("<{}> has {}, which is spelled {}", element.name(), name, meant);
        }
        if (!is_known) unknown.push_back(fmt::format("{} in <{}>", name, element.name()));
        return is_known;
    };
    for (const pugi::xml_attribute& item : element.attributes()) {
        if (check(item.name()) && item != element.attribute(item.name()))
            refuse("<{}> has the attribute {} twice", element.name(), item.name());
    }
    for (const xml_node& child : element.children()) {
        if (child.type() == pugi::node_element && check(fmt::format("<{}>", child.name())))
            list_unknown(child, unknown);
    }
}

xml_node only_child(const xml_node& layer, const char* name, bool is_required) {
    const xml_node child = layer.child(name);
    if (is_required && child.empty()) core::fail(status::attribute_not_set, "it has no <{}>", name);
    if (!child.next_sibling(name).empty()) refuse("it has more than one <{}>", name);
    return child;
}

custom_layer::macro read_macro(const xml_node& element) {
    const std::string written = required_text(element, "name");
    size_t end = core::leading_word(written).size();
    if (end < written.size() && written[end] == '(') end = std::min(written.find(')'), written.size() - 1) + 1;
    const bool has_equals = end < written.size() && written[end] == '=';
    std::string type = core::lower_case(text_of(element, "type"));
    std::erase_if(type, core::is_space);
    const std::optional<size_t> port = optional_position(element, "port-index");
    if (port && !text_of(element, "param").empty())
        refuse("the Define \"{}\" has both a param and a port-index", written);
    return {written.substr(0, end),
            written.substr(end + (has_equals ? 1 : 0)),
            text_of(element, "param"),
            text_of(element, "default"),
            type,
            port};
}

void read_kernel(const xml_node& element, const fs::path& base_dir, custom_layer& layer) {
    layer.kernel.kernel_entry_point = required_text(element, "entry");
    for (const xml_node& source : element.children("Source")) {
        std::string name = required_text(source, "filename");
        std::replace(name.begin(), name.end(), '\\', '/');
        layer.kernel.kernel_files.push_back(base_dir / name);
    }
    if (layer.kernel.kernel_files.empty()) core::fail(status::attribute_not_set, "<Kernel> has no <Source>");
    if (!base_dir.empty()) layer.kernel.include_dirs.push_back(base_dir);
    for (const xml_node& item : element.children("Define")) layer.macros.push_back(read_macro(item));
}

axis_order read_format(const xml_node& element) {
    const std::string name = core::lower_case(text_of(element, "format"));
    if (name.empty() || name == "any" || name == "bfyx") return {};
    for (const format named : all_formats) {
        if (name == to_string(named)) return named;
    }
    refuse("the format \"{}\" is none of BFYX, BYXF, YXFB, FYXB and ANY", text_of(element, "format"));
}

custom_layer::buffer read_tensor_element(const xml_node& element) {
    const std::string type = core::lower_case(required_text(element, "type"));
    if (type == "internal") {
        const std::string size = required_text(element, "size");
        internal_size(size);
        return {role::internal, 0, {}, size};
    }
    if (type != "input" && type != "output")
        refuse("a <Tensor> has the type \"{}\", not input, output or internal", type);
    return {type == "input" ? role::input : role::output, required_position(element, "port-index"),
            read_format(element)};
}

std::vector<custom_layer::buffer> read_buffers(const xml_node& element) {
    std::map<size_t, custom_layer::buffer> by_position;
    const auto add = [&](const xml_node& item, custom_layer::buffer made) {
        const size_t position = required_position(item, "arg-index");
        if (!by_position.emplace(position, std::move(made)).second) refuse("arg-index {} is given twice", position);
    };
    for (const xml_node& item : element.children("Tensor")) add(item, read_tensor_element(item));
    for (const xml_node& item : element.children("Data"))
        add(item, {role::weights, 0, {}, required_text(item, "name")});
    std::vector<custom_layer::buffer> buffers;
    for (auto& [position, buffer] : by_position) {
        if (position != buffers.size()) refuse("no <Tensor> or <Data> has arg-index {}", buffers.size());
        buffers.push_back(std::move(buffer));
    }
    return buffers;
}

std::vector<std::string> read_formulas(const xml_node& element, const char* name) {
    std::vector<std::string> formulas;
    const std::string text = text_of(element, name);
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find(',', start), text.size());
        formulas.push_back(text.substr(start, end - start));
        inside(name, [&] { core::check_expression(work_size(formulas.back(), {"1", "1", "1", "1"}), {}); });
        start = end + 1;
    }
    return formulas;
}

/// OpenVINO's code reads "input,N", and its manual says "input N".
std::optional<size_t> read_size_source(const xml_node& element) {
    const std::string text = core::lower_case(text_of(element, "dim"));
    if (text.empty() || text == "output") return {};
    if (text == "input") return 0;
    const size_t number = text.find_first_not_of(", ", 5);
    if (!text.starts_with("input") || number == std::string::npos)
        refuse(R"(dim is "{}", not "output", "input" or "input,N")", text);
    return as_position(text.substr(number), "the input in dim");
}

custom_layer read_layer(const xml_node& element, const fs::path& base_dir) {
    if (const std::string type = required_text(element, "type"); type != "SimpleGPU")
        core::fail(status::unsupported, R"(its type is "{}", and only "SimpleGPU" layers are supported)", type);
    if (const std::string version = required_text(element, "version"); version != "1" && version != "1.0")
        core::fail(status::unsupported, "it has version {}, and this release reads version 1", version);
    custom_layer layer;
    read_kernel(only_child(element, "Kernel", true), base_dir, layer);
    layer.buffers = read_buffers(only_child(element, "Buffers", true));
    layer.kernel.build_options = text_of(only_child(element, "CompilerOptions", false), "options");
    const xml_node sizes = only_child(element, "WorkSizes", false);
    layer.global = read_formulas(sizes, "global");
    layer.local = read_formulas(sizes, "local");
    layer.size_source = read_size_source(sizes);
    for (const xml_node& item : element.children("Ignore")) {
        const std::optional<size_t> port = optional_position(item, "port-index");
        if (port) layer.ignored_inputs.insert(*port);
        if (!port || !item.attribute("param").empty()) layer.ignored_attributes.insert(required_text(item, "param"));
    }
    return layer;
}

/// OpenVINO's files have no root element, but XML tools add one.
xml_node parse(pugi::xml_document& document, std::string_view text) {
    const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
    if (parsed.status != pugi::status_ok) {
        const std::string_view before = text.substr(0, static_cast<size_t>(parsed.offset));
        const std::string line = fmt::format(" in line {}", 1 + std::count(before.begin(), before.end(), '\n'));
        refuse("it is not valid XML: {}{}", parsed.description(), parsed.encoding == pugi::encoding_utf8 ? line : "");
    }
    const xml_node first = document.document_element();
    const bool is_wrapped = !first.child("CustomLayer").empty() && document.child("CustomLayer").empty();
    return is_wrapped && first.next_sibling().empty() ? first : document;
}

} // namespace

std::vector<binding> read_custom_layers(std::string_view text, const std::string& place, const fs::path& base_dir,
                                        const onnx_options& options) {
    pugi::xml_document document;
    std::vector<binding> bindings;
    for (const xml_node& element : inside(place, [&] { return parse(document, text); }).children()) {
        if (element.type() != pugi::node_element) continue;
        if (std::string_view(element.name()) != "CustomLayer")
            refuse("{}: expected <CustomLayer>, got <{}>", place, element.name());
        const std::string name = inside(place, [&] { return required_text(element, "name"); });
        const std::string where = fmt::format("the layer \"{}\" of {}", name, place);
        std::vector<std::string> unknown;
        inside(where, [&] { list_unknown(element, unknown); });
        if (!unknown.empty())
            give_notice(options,
                        fmt::format("{} has unknown parts, which are skipped: {}", where, fmt::join(unknown, ", ")));
        const auto translate = [layer = inside(where, [&] { return read_layer(element, base_dir); })](
                                   const node& source, binding_context& context) {
            return translate_custom_layer(layer, source, context);
        };
        bindings.push_back({where, name, {}, {}, translate, place});
    }
    return bindings;
}

} // namespace clgraft::formats::onnx
