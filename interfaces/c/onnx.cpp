#include "handles.hpp"
#include "onnx/import.hpp"
#include "onnx/parts.hpp"
#include "study/study.hpp"

#include <clgraft/onnx_parts.h>
#include <clgraft/study.h>

using namespace clgraft;
using namespace clgraft::api;
using namespace clgraft::detail;

struct clgraft_onnx_model : handle_to<const formats::onnx::divisible_model> {
    using handle_to::handle_to;
};

namespace {

onnx_group read_group(const clgraft_onnx_group* given) {
    const clgraft_onnx_group dto = read_struct(given, "the group");
    return {read_texts(dto.inputs, dto.input_count, "input"), read_texts(dto.outputs, dto.output_count, "output")};
}

onnx_binding read_binding(const clgraft_onnx_binding* given, const std::string& what) {
    const clgraft_onnx_binding dto = read_struct(given, what);
    onnx_binding result{read_text(dto.op_type), read_text(dto.node)};
    for (const clgraft_onnx_node& item : read_struct_array(dto.nodes, dto.node_count, "nodes"))
        result.nodes.push_back(read_either(item.kernel, item.primitive, "each node of " + what));
    if (result.nodes.empty()) {
        result.implementation = read_either(dto.kernel, dto.primitive, what);
    } else if (dto.kernel != nullptr || dto.primitive != nullptr) {
        core::refuse("{} has nodes, so it takes no kernel or primitive", what);
    }
    for (const clgraft_onnx_define& item : read_struct_array(dto.defines, dto.define_count, "defines")) {
        result.defines.push_back({read_text(item.name), read_text(item.attribute)});
        if (item.default_value != nullptr)
            result.defines.back().default_value = from_dto(read_struct(item.default_value, "default_value"));
    }
    for (const clgraft_attribute& item : read_struct_array(dto.when, dto.when_count, "when"))
        insert_once(result.when, item.name, from_dto(item));
    result.ignored = read_texts(dto.ignored, dto.ignored_count, "ignored");
    result.inputs = read_array(dto.inputs, dto.input_count, "inputs");
    result.outputs = read_array(dto.outputs, dto.output_count, "outputs");
    result.required = read_texts(dto.required, dto.required_count, "required");
    result.results = read_texts(dto.results, dto.result_count, "results");
    if (dto.between != nullptr) result.between = read_group(dto.between);
    result.every_match = dto.every_match != 0;
    result.tolerance = dto.tolerance;
    result.differs = dto.differs != 0;
    return result;
}

onnx_options read_options(const clgraft_onnx_options* given) {
    const clgraft_onnx_options dto = read_optional(given, "the ONNX options");
    onnx_options result;
    for (const clgraft_onnx_binding* item : read_array(dto.bindings, dto.binding_count, "bindings"))
        result.bindings.push_back(read_binding(item, fmt::format("bindings[{}]", result.bindings.size())));
    result.binding_files = read_texts(dto.binding_files, dto.binding_file_count, "binding_files");
    result.binding_texts = read_texts(dto.binding_texts, dto.binding_text_count, "binding_texts");
    result.custom_layer_files = read_texts(dto.custom_layer_files, dto.custom_layer_file_count, "custom_layer_files");
    result.custom_layer_texts = read_texts(dto.custom_layer_texts, dto.custom_layer_text_count, "custom_layer_texts");
    for (const auto& item : read_struct_array(dto.output_layouts, dto.output_layout_count, "output_layouts")) {
        if (item.type != CLGRAFT_ATTRIBUTE_LAYOUT) core::refuse("each of output_layouts must have the type LAYOUT");
        insert_once(result.output_layouts, item.name, from_dto(item.layout));
    }
    result.base_dir = read_text(dto.base_dir);
    result.allow_embedded_kernels = dto.allow_embedded_kernels != 0;
    result.rewrites = dto.disable_rewrites == 0;
    result.taps = read_texts(dto.taps, dto.tap_count, "taps");
    result.keep_originals = dto.keep_originals != 0;
    result.on_notice = dto.on_notice;
    result.notice_user_data = dto.notice_user_data;
    return result;
}

} // namespace

clgraft_status clgraft_onnx_load(const char* path, const clgraft_onnx_options* options, clgraft_topology** topology) {
    return produce(topology, [&] {
        return make_handle(formats::onnx::import_file(required_text(path, "path"), read_options(options)));
    });
}

clgraft_status clgraft_onnx_from_bytes(const void* bytes, size_t size, const clgraft_onnx_options* options,
                                       clgraft_topology** topology) {
    return produce(topology, [&] {
        check_array(bytes, size, "bytes");
        return make_handle(
            formats::onnx::import_bytes({static_cast<const std::byte*>(bytes), size}, read_options(options)));
    });
}

clgraft_status clgraft_onnx_model_open(const void* bytes, size_t size, const clgraft_onnx_weight* weights,
                                       size_t weight_count, const clgraft_onnx_options* options,
                                       clgraft_onnx_model** model) {
    return produce(model, [&] {
        check_array(bytes, size, "bytes");
        formats::onnx::lent_weights lent;
        for (const clgraft_onnx_weight& item : read_struct_array(weights, weight_count, "weights")) {
            check_array(item.data, item.size, "a weight's data");
            insert_once(lent, item.location, std::span(static_cast<const std::byte*>(item.data), item.size));
        }
        return new clgraft_onnx_model(std::make_shared<formats::onnx::divisible_model>(
            std::span(static_cast<const std::byte*>(bytes), size), lent, read_options(options)));
    });
}

void clgraft_onnx_model_release(clgraft_onnx_model* model) { release(model); }

clgraft_status clgraft_onnx_model_get_survey(const clgraft_onnx_model* model, const clgraft_onnx_survey** survey) {
    return produce(survey, [&] {
        const formats::onnx::divisible_model& source = *required(model, "model").object;
        return model->dtos.get<clgraft_onnx_survey>(0, [&](dto_storage& storage) {
            const auto* const* nodes = storage.array(source.verdicts(), [&](const formats::onnx::verdict& item) {
                return storage.keep(clgraft_onnx_verdict{sizeof(clgraft_onnx_verdict), storage.text(item.problem),
                                                         item.is_bound ? 1 : 0, item.unit});
            });
            return storage.keep(clgraft_onnx_survey{sizeof(clgraft_onnx_survey), nodes, source.verdicts().size(),
                                                    storage.texts(source.unmatched()), source.unmatched().size()});
        });
    });
}

clgraft_status clgraft_onnx_model_import(const clgraft_onnx_model* model, const clgraft_onnx_group* group,
                                         const clgraft_layout* const* layouts, clgraft_topology** topology) {
    return produce(topology, [&] {
        const onnx_group ends = read_group(group);
        return make_handle(
            required(model, "model").object->import_part(ends, from_dto(layouts, ends.inputs.size(), "input")));
    });
}

clgraft_status clgraft_topology_describe_grafts(const clgraft_topology* topology, char** json) {
    return produce(json,
                   [&] { return copy_string(study::describe_grafts(required(topology, "topology").object->grafts)); });
}

clgraft_status clgraft_network_survey(clgraft_network* network, char** report) {
    return produce(report, [&] { return copy_string(study::survey(*required(network, "network").object)); });
}

clgraft_status clgraft_network_compare(clgraft_network* network, char** report) {
    return produce(report, [&] { return copy_string(study::compare(*required(network, "network").object)); });
}

clgraft_status clgraft_network_extract(clgraft_network* network, const char* path, const clgraft_onnx_group* group,
                                       const char* folder, char** report) {
    return produce(report, [&] {
        return copy_string(study::extract(*required(network, "network").object, required_text(path, "path"),
                                          read_group(group), required_text(folder, "folder")));
    });
}
