// Descriptors in the syntax of a topology's nodes: those in a file of bindings, and those embedded in a model.
#include "onnx/binding.hpp"
#include "onnx/operators/kinds.hpp"
#include "json/read_topology.hpp"

namespace clgraft::formats::onnx {
namespace {

namespace fs = std::filesystem;
using core::refuse;

constexpr int64_t bindings_format_version = 1;

/// Its type is the JSON value's own.
attribute as_any_attribute(const json& value) {
    const auto has = [&](bool (json::*is_kind)() const noexcept) {
        return std::any_of(value.begin(), value.end(), [&](const json& item) { return (item.*is_kind)(); });
    };
    if (value.is_array() && has(&json::is_string)) return list_of(as_text)(value);
    if (value.is_array() && has(&json::is_number_float)) return list_of(as_real)(value);
    if (value.is_array()) return list_of(as_integer)(value);
    if (value.is_string()) return as_text(value);
    if (value.is_boolean()) return int64_t{as_flag(value) ? 1 : 0};
    if (!value.is_number()) refuse_value(value, "a number, a string or a list of them");
    return value.is_number_float() ? attribute(as_real(value)) : attribute(as_integer(value));
}

/// Takes the defines of the form {"attribute": ...} out of a node.
std::vector<onnx_define> take_attribute_defines(json& described) {
    std::vector<onnx_define> taken;
    if (!described.contains("defines") || !described["defines"].is_object()) return taken;
    json& defines = described["defines"];
    for (const auto& item : defines.items()) {
        if (!item.value().contains("attribute")) continue;
        inside("defines: " + item.key(), [&] {
            onnx_define& made = taken.emplace_back(onnx_define{item.key(), {}});
            object_reader object(item.value());
            object.require("attribute", made.attribute, as_text);
            object.read("default", made.default_value, as_any_attribute);
            object.finish();
        });
    }
    for (const onnx_define& made : taken) defines.erase(made.name);
    if (defines.empty()) described.erase("defines");
    return taken;
}

any_primitive read_unnamed_node(json described, const fs::path& base_dir) {
    described["id"] = "";
    if (!described.contains("type")) described["type"] = "custom_gpu_primitive";
    return read_topology_node(described, base_dir);
}

onnx_group as_group(const json& value) {
    onnx_group ends;
    object_reader object(value);
    object.require("inputs", ends.inputs, list_of(as_text));
    object.require("outputs", ends.outputs, list_of(as_text));
    object.finish();
    return ends;
}

void read_implementation(onnx_binding& binding, json described, const fs::path& base_dir) {
    const auto with_defines_taken = [&](json item) {
        if (!item.is_object()) refuse_value(item, "an object");
        std::ranges::move(take_attribute_defines(item), std::back_inserter(binding.defines));
        if (!item.contains("type")) item["type"] = "custom_gpu_primitive";
        return item;
    };
    if (!described.contains("nodes")) {
        binding.implementation = read_unnamed_node(with_defines_taken(std::move(described)), base_dir);
        return;
    }
    object_reader object(described);
    object.read("nodes", binding.nodes,
                list_of([&](const json& item) { return read_topology_node(with_defines_taken(item), base_dir); }));
    object.read("outputs", binding.results, list_of(as_text));
    object.finish();
    if (binding.nodes.empty()) refuse("it has no nodes");
}

onnx_binding read_binding(const json& value, const fs::path& base_dir) {
    onnx_binding result;
    object_reader object(value);
    object.read("op_type", result.op_type, as_text);
    object.read("node", result.node, as_text);
    object.read("when", result.when, map_of(as_any_attribute));
    object.read("ignored", result.ignored, list_of(as_text));
    object.read("inputs", result.inputs, list_of(as_index));
    object.read("outputs", result.outputs, list_of(as_index));
    object.read("required", result.required, list_of(as_text));
    object.read("between", result.between, as_group);
    object.read("every_match", result.every_match, as_flag);
    if (object.read("tolerance", result.tolerance, as_real) && result.tolerance == 0)
        refuse("the tolerance must be above zero");
    object.read("differs", result.differs, as_flag);
    const json* implementation = nullptr;
    object.require("implementation", implementation, [&](const json& described) {
        read_implementation(result, described, base_dir);
        return &described;
    });
    object.finish();
    return result;
}

/// The rules are those of libclgraft_ort, so that one model runs in both.
custom_gpu_primitive read_embedded_kernel(const node& source, const fs::path& folder) {
    const auto* text = source.find<std::string>("descriptor");
    if (text == nullptr)
        core::fail(status::attribute_not_set, "CustomKernel needs the string attribute \"descriptor\"");
    const json described = inside("descriptor", [&] { return parse_json(*text); });
    if (!described.is_object() || described.value("type", json("custom_gpu_primitive")) != "custom_gpu_primitive")
        refuse("the descriptor must be a JSON object that describes a custom_gpu_primitive");
    if (described.contains("device")) refuse("the descriptor may not name a device: the application chooses it");
    auto kernel =
        std::get<custom_gpu_primitive>(inside("descriptor", [&] { return read_unnamed_node(described, {}); }));
    if (!kernel.input.empty() && kernel.input.size() != source.inputs.size())
        refuse("the descriptor lists {} inputs, but the node has {}", kernel.input.size(), source.inputs.size());
    if (kernel.output_count() != source.outputs.size()) {
        refuse("the descriptor has {} output layouts, but the node has {} outputs", kernel.output_count(),
               source.outputs.size());
    }
    kernel.input.clear();
    kernel.guess_missing_shapes("give the shape in the descriptor's output_layouts");
    detail::for_each_path(kernel, [&](std::string& path) {
        const fs::path relative = fs::path(path).lexically_normal();
        if (folder.empty())
            refuse("the descriptor names \"{}\", and a model that is given as bytes needs base_dir", path);
        if (relative.is_absolute() || (!relative.empty() && *relative.begin() == ".."))
            refuse("the path \"{}\" must be relative to the model's folder, and stay inside it", path);
        path = folder / relative;
    });
    if (!folder.empty()) kernel.include_dirs.push_back(folder);
    return kernel;
}

} // namespace

std::vector<binding> read_bindings_json(std::string_view text, const std::string& place, const fs::path& base_dir) {
    std::vector<onnx_binding> described;
    inside(place, [&] {
        const json root = parse_json(text);
        object_reader object(root);
        object.require_version(bindings_format_version);
        object.require("bindings", described, list_of([&](const json& item) { return read_binding(item, base_dir); }));
        object.finish();
    });
    std::vector<binding> result;
    result.reserve(described.size());
    for (onnx_binding& item : described)
        result.push_back(make_binding(std::move(item), fmt::format("bindings[{}] of {}", result.size(), place)));
    return result;
}

bool is_built_in(const node& item) {
    return primitives::is_onnx_operator(item.full_type()) || is_runtime_operator(item);
}

bool is_runtime_operator(const node& source) {
    return source.domain == "custom.ops" && (source.type == "CustomGelu" || source.type == "CustomKernel");
}

translation translate_runtime_operator(const node& source, const onnx_options& options, const fs::path& folder) {
    const bool is_kernel = source.type == "CustomKernel";
    if (source.opset != 1)
        core::fail(status::unsupported, "the model must import version 1 of custom.ops, and has {}", source.opset);
    for (const auto& item : source.attributes) {
        if (!is_kernel || item.first != "descriptor") refuse("{} has no attribute \"{}\"", source.type, item.first);
    }
    for (size_t i = 0; i < source.inputs.size(); ++i) {
        if (source.inputs[i].empty()) refuse("input {} is left out", i);
    }
    if (!is_kernel) return translate_operator(added_node(source.outputs.front(), "Gelu", source.inputs));
    if (!options.allow_embedded_kernels) {
        refuse("the model carries a kernel, which is code that would run with the rights of this process. If you trust "
               "the model, pass --allow-embedded-kernels, or set allow_embedded_kernels in onnx_options or load_onnx");
    }
    return {read_embedded_kernel(source, folder), source.inputs};
}

} // namespace clgraft::formats::onnx
