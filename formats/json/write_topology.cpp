#include "document.hpp"
#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/layouts.hpp"
#include "npy/npy.hpp"

#include <nlohmann/json.hpp>

#include <cstring>

namespace clgraft::formats {
namespace {

using nlohmann::ordered_json;

ordered_json to_json(std::integral auto value) { return value; }
ordered_json to_json(const std::optional<size_t>& index) { return index ? ordered_json(*index) : ordered_json(); }
ordered_json to_json(const std::string& value) { return value; }
ordered_json to_json(const expr& value) {
    return value.is_number() ? ordered_json(value.value()) : ordered_json(value.text());
}

ordered_json to_json(double value) {
    if (std::isnan(value)) return "nan";
    if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
    return value;
}

ordered_json to_json(const blob& bytes) {
    const std::string_view text = bytes.text();
    const bool is_plain =
        std::all_of(text.begin(), text.end(), [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; });
    return is_plain ? ordered_json(text) : ordered_json(std::vector<uint8_t>(text.begin(), text.end()));
}

template <class Value>
ordered_json to_json(const std::map<std::string, Value>& values) {
    ordered_json result = ordered_json::object();
    for (const auto& [name, value] : values) result[name] = to_json(value);
    return result;
}

ordered_json to_json(const std::vector<define>& defines) {
    ordered_json result = ordered_json::object();
    for (const define& item : defines)
        result[item.name] = item.is_expression ? ordered_json{{"expr", item.value}} : ordered_json(item.value);
    return result;
}

ordered_json to_json(const std::vector<tunable>& tunables) {
    ordered_json result = ordered_json::object();
    for (const tunable& item : tunables) result[item.name] = item.values;
    return result;
}

ordered_json to_json(const layout& described);
ordered_json to_json(const kernel_argument& argument);
ordered_json to_json(const kernel_variant& variant);

template <class Item>
ordered_json to_json(const std::vector<Item>& items) {
    ordered_json result = ordered_json::array();
    for (const Item& item : items) result.push_back(to_json(item));
    return result;
}

/// Leaves out what is empty, which is the default.
template <class Value>
void put(ordered_json& object, const char* key, const Value& value) {
    if (!value.empty()) object[key] = to_json(value);
}

void put(ordered_json& object, const char* key, data_type type) {
    if (type != data_type::unset) object[key] = to_string(type);
}

ordered_json to_json(const layout& described) {
    ordered_json result = ordered_json::object();
    put(result, "data_type", described.data_type);
    if (described.source == shape_source::given) result["shape"] = to_json(described.shape);
    if (described.source == shape_source::like_input) result["like"] = described.like_input;
    put(result, "order", described.order);
    for (const format named : all_formats) {
        if (described.order == axis_order(named)) result["order"] = to_string(named);
    }
    if (!described.padding.empty()) {
        put(result["padding"], "lower", described.padding.lower);
        put(result["padding"], "upper", described.padding.upper);
    }
    return result;
}

template <class Descriptor>
void put_fields(ordered_json& object, const Descriptor& described) {
    Descriptor::fields(described, [&]<class Member>(detail::field_key key, const Member& member, auto... /*in_c*/) {
        if (key.role == detail::field_role::required || member != Member{}) object[key.name] = to_json(member);
    });
}

ordered_json to_json(const kernel_argument& argument) {
    // A vector is a list under the key of its type, unless its members have more to say.
    const auto is_plain = [&](const kernel_argument& member) {
        return member.is_scalar() &&
               member == kernel_argument{argument.members.front().kind, 0, member.integer, member.real};
    };
    const bool is_list = argument.kind == argument_kind::vector && !argument.members.empty() &&
                         std::ranges::all_of(argument.members, is_plain);
    ordered_json result;
    ordered_json& value = result[to_string(is_list ? argument.members.front().kind : argument.kind)];
    if (is_list) {
        for (const kernel_argument& member : argument.members) value.push_back(to_json(member).front());
    } else if (argument.has_members()) {
        value = to_json(argument.members);
    } else if (argument.kind == argument_kind::input || argument.kind == argument_kind::output) {
        value = argument.index;
    } else if (argument.kind == argument_kind::fault || argument.kind == argument_kind::sampler) {
        value = argument.kind == argument_kind::fault ? argument.message : argument.sampler;
    } else {
        value = is_floating(scalar_type(argument.kind)) ? to_json(argument.real) : to_json(argument.integer);
    }
    if (argument.fill != fill_kind::none)
        result["fill"] = argument.fill == fill_kind::real ? to_json(argument.real) : to_json(argument.integer);
    put_fields(result, argument);
    return result;
}

ordered_json to_json(const kernel_variant& variant) {
    ordered_json result;
    put_fields(result, variant);
    return result;
}

ordered_json heading(const node_base& base, std::string_view type) {
    ordered_json result{{"id", base.id}, {"type", type}};
    put(result, "inputs", base.input);
    put(result, "device", base.device);
    return result;
}

ordered_json to_json(const custom_gpu_primitive& kernel) {
    ordered_json result = heading({kernel.id, kernel.input, kernel.device}, "custom_gpu_primitive");
    put_fields(result, kernel);
    return result;
}

ordered_json elements_of(const data& constant) {
    ordered_json values = ordered_json::array();
    with_element_type(constant.layout.data_type, [&](auto zero) {
        using element = std::conditional_t<std::is_same_v<decltype(zero), bool>, uint8_t, decltype(zero)>;
        using whole = std::conditional_t<std::is_signed_v<element>, int64_t, uint64_t>;
        using wide = std::conditional_t<std::is_integral_v<element>, whole, double>;
        std::vector<element> elements(constant.values.size() / sizeof zero);
        std::copy_n(constant.values.data(), constant.values.size(), reinterpret_cast<std::byte*>(elements.data()));
        for (const element item : elements) values.push_back(to_json(static_cast<wide>(item)));
    });
    return values;
}

ordered_json to_json(const primitive& generic) {
    ordered_json result = heading(generic, generic.kind);
    for (const auto& [name, value] : generic.attributes) {
        const bool is_elements = generic.kind == data::kind && name == "values";
        result[name] = is_elements ? elements_of(unpack<data>(generic))
                                   : std::visit([](const auto& held) { return to_json(held); }, value);
    }
    return result;
}

/// One node on each line keeps long lists of values from taking a line each. Source in several strings has a line for
/// each, so that it can be read.
std::string node_text(ordered_json node) {
    std::string code;
    for (const char* key : {"kernels_code", "cuda_code"}) {
        if (!node.contains(key) || node[key].size() < 2) continue;
        code += fmt::format(",\"{}\":", key);
        const char* separator = "[\n      ";
        for (const ordered_json& line : node[key]) code += std::exchange(separator, ",\n      ") + line.dump();
        code += "\n    ]";
        node.erase(key);
    }
    std::string text = node.dump();
    return text.insert(text.size() - 1, code);
}

/// JSON has no way to write the sign and payload of a NaN.
bool belongs_in_file(const data& constant) {
    constexpr size_t most_inline = 64;
    if (constant.values.size() > most_inline * size_of(constant.layout.data_type)) return true;
    const ordered_json elements = elements_of(constant);
    return std::find(elements.begin(), elements.end(), "nan") != elements.end();
}

/// A path that was relative to the current folder would be read as relative to the file.
custom_gpu_primitive with_absolute_paths(custom_gpu_primitive kernel) {
    detail::for_each_path(kernel, [](std::string& path) { path = std::filesystem::current_path() / path; });
    return kernel;
}

ordered_json grafts_as_json(const std::vector<core::graft>& grafts) {
    ordered_json list;
    for (const core::graft& item : grafts) {
        ordered_json sites = ordered_json::array();
        for (const core::graft_site& site : item.sites) {
            ordered_json outputs = ordered_json::array();
            for (const auto& [tensor, made, original] : site.outputs)
                outputs.push_back({{"tensor", tensor}, {"made", made}, {"original", original}});
            sites.push_back({{"name", site.name}, {"nodes", site.nodes}, {"outputs", outputs}});
        }
        list.push_back({{"binding", item.binding},
                        {"proved", item.is_proved},
                        {"differs", item.differs},
                        {"tolerance", item.tolerance},
                        {"sites", sites}});
    }
    return list;
}

std::string write_document(const document& source, const std::function<ordered_json(size_t index)>& node_at) {
    ordered_json defaults = ordered_json::object();
    put(defaults, "compute_data_type", source.defaults.compute_data_type);
    put(defaults, "intermediate_data_type", source.defaults.intermediate_data_type);
    put(defaults, "io_data_type", source.defaults.io_data_type);
    std::string text = fmt::format("{{\n  \"version\": {},\n  \"nodes\": [", topology_format_version);
    try {
        const char* separator = "\n    ";
        for (size_t index = 0; index < source.nodes().size(); ++index) {
            text += std::exchange(separator, ",\n    ") + node_text(node_at(index));
        }
        text += "\n  ]";
        if (!defaults.empty()) text += ",\n  \"defaults\": " + defaults.dump();
        if (!source.grafts.empty()) text += ",\n  \"grafts\": " + grafts_as_json(source.grafts).dump();
        if (!source.outputs.empty()) text += ",\n  \"outputs\": " + to_json(source.outputs).dump();
    } catch (const ordered_json::type_error& cause) {
        core::refuse("the topology has text that is not UTF-8, which JSON cannot hold: {}", cause.what());
    }
    return text + "\n}\n";
}

} // namespace

std::string write_topology_json(const document& source) {
    return write_document(source, [&](size_t index) {
        return std::visit([](const auto& item) { return to_json(item); }, source.description(index));
    });
}

void save_topology(const document& source, const std::filesystem::path& path) {
    const std::filesystem::path folder = path.stem() += ".data";
    const std::string text = write_document(source, [&](size_t index) {
        const any_primitive described = source.description(index);
        const auto* generic = std::get_if<primitive>(&described);
        if (generic == nullptr) return to_json(with_absolute_paths(std::get<custom_gpu_primitive>(described)));
        if (generic->kind != data::kind) return to_json(*generic);
        const auto constant = unpack<data>(*generic);
        if (!belongs_in_file(constant)) return to_json(*generic);

        const layout resolved = core::fixed_layout(constant.layout);
        // Named by its contents, it changes no earlier topology: neither a copy, nor the one that a killed writer
        // leaves.
        const std::filesystem::path file =
            folder / (core::make_constant(resolved, constant.values)->identity.hex() + ".npy");
        // If this fails, so does the write, which names the file.
        std::error_code ignored;
        std::filesystem::create_directory(path.parent_path() / folder, ignored);
        write_npy(path.parent_path() / file, resolved, constant.values.text());
        ordered_json result = heading(constant, data::kind);
        result["layout"] = to_json(resolved);
        result["file"] = file.string();
        return result;
    });
    core::replace_file(path, {text});
}

} // namespace clgraft::formats
