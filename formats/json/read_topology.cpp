#include "json/read_topology.hpp"

#include "ir/layouts.hpp"
#include "npy/npy.hpp"
#include "table.hpp"

namespace clgraft::formats {
namespace {

namespace fs = std::filesystem;
using core::refuse;

define as_define(const json& value) {
    if (value.is_string()) return {"", as_text(value)};
    if (value.is_boolean()) return {"", value.get<bool>() ? "1" : "0"};
    if (value.is_number()) {
        // A float stays one in the kernel, and a sign stays with its number.
        const std::string number = value.dump() + (value.is_number_float() ? "f" : "");
        return {"", number.starts_with('-') ? "(" + number + ")" : number};
    }
    if (!value.is_object()) refuse_value(value, R"(a string, a number or {"expr": ...})");
    expr expression;
    object_reader object(value);
    object.require("expr", expression, as_expr);
    object.finish();
    return {"", to_string(expression), true};
}

/// A lone string may stand for a list of one.
std::vector<std::string> as_texts(const json& value) {
    return value.is_string() ? std::vector{as_text(value)} : list_of(as_text)(value);
}

std::vector<define> as_defines(const json& value) {
    std::vector<define> defines;
    for (const auto& [name, item] : map_of(as_define)(value)) defines.push_back({name, item.value, item.is_expression});
    return defines;
}

std::vector<tunable> as_tunables(const json& value) {
    std::vector<tunable> tunables;
    for (const auto& [name, values] : map_of(list_of(as_integer))(value)) tunables.push_back({name, values});
    return tunables;
}

detail::output_list as_outputs(const json& value) { return {as_layouts(value, "output")}; }

kernel_argument as_argument(const json& value);
kernel_variant as_variant(const json& value);

// The reader for each type that a descriptor's member can have.
auto reader_for(bool& /*member*/) { return as_flag; }
auto reader_for(size_t& /*member*/) { return as_index; }
auto reader_for(std::optional<size_t>& /*member*/) { return as_index; }
auto reader_for(std::string& /*member*/) { return as_text; }
auto reader_for(std::vector<std::string>& /*member*/) { return as_texts; }
auto reader_for(expr_list& /*member*/) { return as_expr_list; }
auto reader_for(std::vector<layout>& /*member*/) { return list_of(as_layout); }
auto reader_for(detail::output_list& /*member*/) { return as_outputs; }
auto reader_for(std::map<std::string, int64_t>& /*member*/) { return map_of(as_integer); }
auto reader_for(std::vector<define>& /*member*/) { return as_defines; }
auto reader_for(std::vector<tunable>& /*member*/) { return as_tunables; }
auto reader_for(std::vector<kernel_argument>& /*member*/) { return list_of(as_argument); }
auto reader_for(std::vector<kernel_variant>& /*member*/) { return list_of(as_variant); }

template <class Descriptor>
void read_fields(object_reader& object, Descriptor& described) {
    Descriptor::fields(described, [&](detail::field_key key, auto& member, auto... /*in_c*/) {
        if (key.role == detail::field_role::required) {
            object.require(key.name, member, reader_for(member));
        } else {
            object.read(key.name, member, reader_for(member));
        }
    });
}

/// A u64 may be beyond the range of expressions.
expr as_wide_expr(const json& value) {
    return value.is_number_unsigned() ? detail::whole_or_digits(value.get<uint64_t>()) : as_expr(value);
}

kernel_argument as_value(argument_kind kind, const json& value) {
    kernel_argument argument{kind};
    const auto as_scalar = [&](const json& item) {
        return is_floating(scalar_type(kind)) ? kernel_argument{kind, 0, {}, as_real(item)}
                                              : kernel_argument{kind, 0, as_wide_expr(item)};
    };
    if (argument.is_scalar()) return value.is_array() ? arg::vector(list_of(as_scalar)(value)) : as_scalar(value);
    if (argument.has_members())
        argument.members = list_of(as_argument)(value);
    else if (kind == argument_kind::input || kind == argument_kind::output)
        argument.index = as_index(value);
    else if (kind == argument_kind::fault)
        argument.message = as_text(value);
    else if (kind == argument_kind::sampler)
        argument.sampler = as_text(value);
    else
        argument.integer = as_expr(value);
    return argument;
}

kernel_argument as_argument(const json& value) {
    kernel_argument argument;
    object_reader object(value);
    size_t kinds = 0;
    for (size_t code = 0; code < detail::argument_rows.size(); ++code) {
        const auto kind = static_cast<argument_kind>(code);
        kinds +=
            object.read(to_string(kind), argument, [&](const json& given) { return as_value(kind, given); }) ? 1 : 0;
    }
    object.read("fill", argument, [&](const json& fill) {
        if (fill.is_boolean()) return argument.filled(fill.get<bool>() ? 1 : 0);
        const bool is_real = fill.is_number_float() || fill == "inf" || fill == "-inf" || fill == "nan";
        return is_real ? argument.filled(as_real(fill)) : argument.filled(as_wide_expr(fill));
    });
    read_fields(object, argument);
    object.finish();
    if (kinds != 1)
        refuse("an argument has exactly one of the keys {}",
               core::quoted_list(detail::argument_rows, [](const auto& row) { return row.name; }));
    return argument;
}

kernel_variant as_variant(const json& value) {
    kernel_variant variant;
    object_reader object(value);
    read_fields(object, variant);
    object.finish();
    return variant;
}

custom_gpu_primitive read_kernel(object_reader& object, const node_base& base, const fs::path& base_dir) {
    custom_gpu_primitive kernel;
    kernel.id = base.id;
    kernel.input = base.input;
    kernel.device = base.device;
    read_fields(object, kernel);
    object.finish();
    detail::for_each_path(kernel, [&](std::string& path) { path = base_dir / path; });
    // This makes headers and relative -I folders relative to the topology file too.
    std::vector<std::string>& folders = kernel.include_dirs;
    if (!base_dir.empty() && std::find(folders.begin(), folders.end(), base_dir) == folders.end())
        folders.push_back(base_dir);
    return kernel;
}

/// The shape of nested lists, going by their first items.
std::vector<int64_t> nested_shape(const json& values) {
    std::vector<int64_t> shape;
    for (const json* level = &values; level != nullptr && level->is_array();
         level = level->empty() ? nullptr : &level->front()) {
        shape.push_back(static_cast<int64_t>(level->size()));
    }
    return shape;
}

void append_elements(const json& values, std::span<const int64_t> shape, data_type type, std::string& bytes) {
    if (!shape.empty()) {
        if (!values.is_array() || std::ssize(values) != shape.front()) refuse("the nested lists differ in length");
        for (const json& item : values) append_elements(item, shape.subspan(1), type, bytes);
    } else if (values.is_boolean()) {
        bytes += core::encode_element(type, int64_t{values.get<bool>() ? 1 : 0});
    } else if (values.is_number_unsigned()) {
        bytes += core::encode_element(type, values.get<uint64_t>());
    } else {
        bytes += is_floating(type) ? core::encode_element(type, as_real(values))
                                   : core::encode_element(type, as_integer(values));
    }
}

data read_data(object_reader& object, const fs::path& base_dir) {
    data result;
    std::string file;
    const bool has_file = object.read("file", file, as_text);
    const json* values = object.find("values");
    object.read("layout", result.layout, as_layout);
    object.finish();
    if (has_file == (values != nullptr)) refuse(R"(data has either "file" or "values")");

    layout& declared = result.layout;
    expr_list found_shape;
    if (has_file) {
        const host_array loaded = read_npy(base_dir / file, declared.data_type);
        declared.data_type = loaded.layout.data_type;
        found_shape = loaded.layout.shape;
        result.values = loaded.values;
    } else {
        if (declared.data_type == data_type::unset) declared.data_type = data_type::f32;
        found_shape = nested_shape(*values);
        std::string bytes;
        inside("values", [&] { append_elements(*values, found_shape.values(), declared.data_type, bytes); });
        result.values = blob::copy_of(bytes);
    }
    if (declared.source == shape_source::unset)
        declared = {declared.data_type, found_shape, declared.order, declared.padding};
    // A flat list may fill any shape. A nested one, or a file, has a shape of its own.
    const layout resolved = core::fixed_layout(declared);
    const bool is_flat = !has_file && found_shape.size() == 1;
    if (is_flat ? resolved.count() != found_shape.front().value() : resolved.shape != found_shape) {
        refuse("the layout has the shape {}, but the values have {}", to_string(resolved.shape),
               to_string(found_shape));
    }
    return result;
}

blob as_bytes(const json& value) {
    if (value.is_string()) return blob::copy_of(value.get<std::string>());
    return blob::copy_of(
        list_of([](const json& item) { return core::encode_element(data_type::u8, as_integer(item)).front(); })(value));
}

attribute as_attribute(const json& value, const attribute& like) {
    switch (like.index()) {
    case CLGRAFT_ATTRIBUTE_INTEGER: return value.is_boolean() ? int64_t{value.get<bool>() ? 1 : 0} : as_integer(value);
    case CLGRAFT_ATTRIBUTE_REAL: return as_real(value);
    case CLGRAFT_ATTRIBUTE_TEXT: return as_text(value);
    case CLGRAFT_ATTRIBUTE_INTEGERS: return list_of(as_integer)(value);
    case CLGRAFT_ATTRIBUTE_REALS: return list_of(as_real)(value);
    case CLGRAFT_ATTRIBUTE_TEXTS: return as_texts(value);
    case CLGRAFT_ATTRIBUTE_LAYOUT: return as_layout(value);
    case CLGRAFT_ATTRIBUTE_LAYOUTS: return as_layouts(value, "output");
    case CLGRAFT_ATTRIBUTE_BYTES: return as_bytes(value);
    case CLGRAFT_ATTRIBUTE_EXPRESSIONS: return as_expr_list(value);
    default: return map_of(as_real)(value);
    }
}

graph_defaults as_defaults(const json& value) {
    graph_defaults defaults;
    object_reader object(value);
    object.read("compute_data_type", defaults.compute_data_type, as_data_type);
    object.read("intermediate_data_type", defaults.intermediate_data_type, as_data_type);
    object.read("io_data_type", defaults.io_data_type, as_data_type);
    object.finish();
    return defaults;
}

core::graft_site::output as_site_output(const json& value) {
    core::graft_site::output output;
    object_reader object(value);
    object.require("tensor", output.tensor, as_text);
    object.require("made", output.made, as_text);
    object.read("original", output.original, as_text);
    object.finish();
    return output;
}

core::graft_site as_site(const json& value) {
    core::graft_site site;
    object_reader object(value);
    object.require("name", site.name, as_text);
    object.require("nodes", site.nodes, as_texts);
    object.require("outputs", site.outputs, list_of(as_site_output));
    object.finish();
    if (std::ranges::any_of(site.outputs,
                            [&](const auto& item) { return item.original.empty() == site.has_original(); }))
        refuse("either all of a site's outputs have an original, or none");
    return site;
}

core::graft as_graft(const json& value) {
    core::graft item;
    object_reader object(value);
    object.require("binding", item.binding, as_text);
    object.read("proved", item.is_proved, as_flag);
    object.read("differs", item.differs, as_flag);
    object.read("tolerance", item.tolerance, as_real);
    object.require("sites", item.sites, list_of(as_site));
    object.finish();
    if (item.is_proved && !std::ranges::all_of(item.sites, &core::graft_site::has_original))
        refuse("a site without an original cannot be proved");
    return item;
}

} // namespace

any_primitive read_topology_node(const json& value, const fs::path& base_dir) {
    object_reader object(value);
    node_base base;
    if (!object.read("id", base.id, as_text)) core::fail(status::attribute_not_set, "the key \"id\" is missing");
    return core::with_node(base.id, [&]() -> any_primitive {
        std::string type;
        if (!object.read("type", type, as_text)) core::fail(status::attribute_not_set, "the key \"type\" is missing");
        object.read("inputs", base.input,
                    list_of([](const json& name) { return name.is_null() ? "" : as_text(name); }));
        object.read("device", base.device, as_text);
        if (type == "custom_gpu_primitive") return read_kernel(object, base, base_dir);
        if (type == data::kind) return primitive{base, type, pack(read_data(object, base_dir)).attributes};
        primitive result{base, type, {}};
        for (const primitives::field& field : find_kind(type).fields) {
            attribute given;
            const auto convert = [&](const json& item) { return as_attribute(item, field.default_value); };
            if (object.read(field.name, given, convert)) result.attributes[field.name] = std::move(given);
        }
        object.finish();
        return result;
    });
}

document read_topology_json(std::string_view text, const fs::path& base_dir) {
    const json root = parse_json(text);
    object_reader object(root);
    object.require_version(topology_format_version);
    document result;
    const json* nodes = nullptr;
    object.require("nodes", nodes, [](const json& value) {
        if (!value.is_array()) refuse_value(value, "a list");
        check_node_count(value.size());
        return &value;
    });
    if (object.read("outputs", result.outputs, as_texts) && result.outputs.empty()) {
        refuse(R"("outputs" is empty; leave it out to get every output that no node consumes)");
    }
    object.read("defaults", result.defaults, as_defaults);
    object.read("grafts", result.grafts, list_of(as_graft));
    object.finish();
    for (size_t i = 0; i < nodes->size(); ++i)
        inside(fmt::format("nodes[{}]", i), [&] { result.add(read_topology_node((*nodes)[i], base_dir)); });
    return result;
}

} // namespace clgraft::formats
