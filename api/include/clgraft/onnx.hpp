// Importing ONNX models. <clgraft/onnx.h> says what each field means.
#pragma once

#include <clgraft/onnx.h>
#include <clgraft/topology.hpp>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace clgraft {

struct onnx_define {
    std::string name;
    std::string attribute;
    std::optional<clgraft::attribute> default_value = {};
};

struct onnx_group {
    std::vector<std::string> inputs = {};
    std::vector<std::string> outputs = {};
};

struct onnx_binding {
    std::string op_type = {};
    std::string node = {};
    /// A custom_gpu_primitive, or pack() of an elementwise or any other primitive.
    any_primitive implementation = {};
    std::vector<onnx_define> defines = {};
    std::map<std::string, attribute> when = {};
    std::vector<std::string> ignored = {};
    std::vector<size_t> inputs = {};
    std::vector<size_t> outputs = {};
    std::vector<std::string> required = {};
    /// If there are any, they take the place of `implementation`.
    std::vector<any_primitive> nodes = {};
    std::vector<std::string> results = {};
    std::optional<onnx_group> between = {};
    bool every_match = false;
    double tolerance = 0;
    bool differs = false;
};

struct onnx_options {
    std::vector<onnx_binding> bindings = {};
    std::vector<std::string> binding_files = {};
    std::vector<std::string> binding_texts = {};
    std::vector<std::string> custom_layer_files = {};
    std::vector<std::string> custom_layer_texts = {};
    std::map<std::string, layout> output_layouts = {};
    std::string base_dir = {};
    bool allow_embedded_kernels = false;
    clgraft_notice_callback on_notice = nullptr;
    void* notice_user_data = nullptr;
    bool rewrites = true;
    std::vector<std::string> taps = {};
    bool keep_originals = false;
};

inline const clgraft_onnx_group* to_dto(const onnx_group& group, dto_storage& storage) {
    return storage.keep(clgraft_onnx_group{sizeof(clgraft_onnx_group), storage.texts(group.inputs), group.inputs.size(),
                                           storage.texts(group.outputs), group.outputs.size()});
}

inline const clgraft_onnx_binding* to_dto(const onnx_binding& binding, dto_storage& storage) {
    auto dto = detail::sized<clgraft_onnx_binding>();
    dto.op_type = storage.text(binding.op_type);
    dto.node = storage.text(binding.node);
    const auto as_node = [&](const any_primitive& item) {
        const auto* kernel = std::get_if<custom_gpu_primitive>(&item);
        return clgraft_onnx_node{sizeof(clgraft_onnx_node), kernel != nullptr ? to_dto(*kernel, storage) : nullptr,
                                 kernel == nullptr ? to_dto(std::get<primitive>(item), storage) : nullptr};
    };
    if (binding.nodes.empty()) {
        const clgraft_onnx_node only = as_node(binding.implementation);
        dto.kernel = only.kernel;
        dto.primitive = only.primitive;
    }
    dto.nodes = storage.array(binding.nodes, as_node);
    dto.node_count = binding.nodes.size();
    dto.results = storage.texts(binding.results);
    dto.result_count = binding.results.size();
    dto.defines = storage.array(binding.defines, [&](const onnx_define& item) {
        return clgraft_onnx_define{sizeof(clgraft_onnx_define), storage.text(item.name), storage.text(item.attribute),
                                   item.default_value ? storage.keep(to_dto("", *item.default_value, storage))
                                                      : nullptr};
    });
    dto.define_count = binding.defines.size();
    dto.when = storage.array(binding.when, [&](const auto& item) { return to_dto(item.first, item.second, storage); });
    dto.when_count = binding.when.size();
    dto.ignored = storage.texts(binding.ignored);
    dto.ignored_count = binding.ignored.size();
    dto.inputs = storage.array(binding.inputs);
    dto.input_count = binding.inputs.size();
    dto.outputs = storage.array(binding.outputs);
    dto.output_count = binding.outputs.size();
    dto.required = storage.texts(binding.required);
    dto.required_count = binding.required.size();
    dto.between = binding.between ? to_dto(*binding.between, storage) : nullptr;
    dto.every_match = binding.every_match ? 1 : 0;
    dto.tolerance = binding.tolerance;
    dto.differs = binding.differs ? 1 : 0;
    return storage.keep(dto);
}

inline const clgraft_onnx_options* to_dto(const onnx_options& options, dto_storage& storage) {
    auto dto = detail::sized<clgraft_onnx_options>();
    const auto list = [&](const std::vector<std::string>& items, const char* const*& first, size_t& count) {
        first = storage.texts(items);
        count = items.size();
    };
    list(options.binding_files, dto.binding_files, dto.binding_file_count);
    list(options.binding_texts, dto.binding_texts, dto.binding_text_count);
    list(options.custom_layer_files, dto.custom_layer_files, dto.custom_layer_file_count);
    list(options.custom_layer_texts, dto.custom_layer_texts, dto.custom_layer_text_count);
    list(options.taps, dto.taps, dto.tap_count);
    dto.keep_originals = options.keep_originals ? 1 : 0;
    dto.bindings = storage.array(options.bindings, [&](const onnx_binding& item) { return to_dto(item, storage); });
    dto.binding_count = options.bindings.size();
    dto.output_layouts = storage.array(options.output_layouts,
                                       [&](const auto& item) { return to_dto(item.first, item.second, storage); });
    dto.output_layout_count = options.output_layouts.size();
    dto.base_dir = storage.text(options.base_dir);
    dto.allow_embedded_kernels = options.allow_embedded_kernels ? 1 : 0;
    dto.disable_rewrites = options.rewrites ? 0 : 1;
    dto.on_notice = options.on_notice;
    dto.notice_user_data = options.notice_user_data;
    return storage.keep(dto);
}

inline topology load_onnx(const std::string& path, const onnx_options& options = {}) {
    dto_storage storage;
    return topology(detail::query<clgraft_topology*>(clgraft_onnx_load, storage.text(path), to_dto(options, storage)));
}

inline topology onnx_from_bytes(std::span<const std::byte> bytes, const onnx_options& options = {}) {
    dto_storage storage;
    return topology(detail::query<clgraft_topology*>(clgraft_onnx_from_bytes, static_cast<const void*>(bytes.data()),
                                                     bytes.size(), to_dto(options, storage)));
}

} // namespace clgraft
