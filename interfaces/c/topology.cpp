#include "handles.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"
#include "onnx/import.hpp"
#include "table.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

formats::document& document_of(const clgraft_topology* topology) { return *required(topology, "topology").object; }

} // namespace

clgraft_status clgraft_describe_primitives(char** markdown) {
    return produce(markdown, [] { return copy_string(primitives::reference_page()); });
}

clgraft_status clgraft_evaluate(const char* expression, const clgraft_named_integer* dimensions, size_t count,
                                int64_t* value) {
    return produce(value, [&] {
        core::named_sizes sizes;
        for (const clgraft_named_integer& item : detail::read_array(dimensions, count, "dimensions"))
            detail::insert_once(sizes, item.name, item.value);
        return core::evaluate(required_text(expression, "expression"), {&sizes}).value();
    });
}

clgraft_status clgraft_topology_create(clgraft_topology** topology) {
    return produce(topology, [] { return make_handle({}); });
}

clgraft_status clgraft_topology_load(const char* path, clgraft_topology** topology) {
    return produce(topology, [&] {
        const std::filesystem::path file = required_text(path, "path");
        if (core::lower_case(file.extension()) == ".onnx") return make_handle(formats::onnx::import_file(file, {}));
        const std::string text = core::read_file(file);
        try {
            return make_handle(formats::read_topology_json(text, std::filesystem::absolute(path).parent_path()));
        } catch (const error& failure) {
            throw error(failure.code(), fmt::format("{}: {}", path, failure.what()), failure.node());
        }
    });
}

clgraft_status clgraft_topology_from_json(const char* json, const char* base_dir, clgraft_topology** topology) {
    return produce(topology, [&] {
        return make_handle(formats::read_topology_json(required_text(json, "json"), detail::read_text(base_dir)));
    });
}

clgraft_status clgraft_topology_to_json(const clgraft_topology* topology, char** json) {
    return produce(json, [&] { return copy_string(formats::write_topology_json(document_of(topology))); });
}

clgraft_status clgraft_topology_save(const clgraft_topology* topology, const char* path) {
    return guarded([&] { formats::save_topology(document_of(topology), required_text(path, "path")); });
}

void clgraft_topology_retain(clgraft_topology* topology) { retain(topology); }
void clgraft_topology_release(clgraft_topology* topology) { release(topology); }

clgraft_status clgraft_topology_add_kernel(clgraft_topology* topology, const clgraft_custom_gpu_primitive* kernel) {
    return guarded([&] { document_of(topology).add(from_dto(kernel)); });
}

clgraft_status clgraft_topology_add(clgraft_topology* topology, const clgraft_primitive* primitive) {
    return guarded([&] { document_of(topology).add(from_dto(primitive)); });
}

clgraft_status clgraft_topology_set_outputs(clgraft_topology* topology, const char* const* names, size_t count) {
    return guarded([&] { document_of(topology).outputs = detail::read_texts(names, count, "output"); });
}

clgraft_status clgraft_topology_set_defaults(clgraft_topology* topology, const clgraft_graph_defaults* defaults) {
    return guarded([&] {
        const clgraft_graph_defaults given = detail::read_struct(defaults, "the defaults");
        document_of(topology).defaults = {detail::checked_data_type(given.compute_data_type),
                                          detail::checked_data_type(given.intermediate_data_type),
                                          detail::checked_data_type(given.io_data_type)};
    });
}

clgraft_status clgraft_topology_node_count(const clgraft_topology* topology, size_t* count) {
    return produce(count, [&] { return document_of(topology).nodes().size(); });
}

clgraft_status clgraft_topology_get_node(clgraft_topology* topology, size_t index,
                                         const clgraft_custom_gpu_primitive** kernel,
                                         const clgraft_primitive** primitive) {
    return guarded([&] {
        const any_primitive described = document_of(topology).description(index);
        auto& as_kernel = required(kernel, "kernel");
        auto& as_other = required(primitive, "primitive");
        const void* dto = topology->dtos.get<void>(index, [&](dto_storage& storage) {
            return std::visit([&](const auto& item) -> const void* { return to_dto(item, storage); }, described);
        });
        const bool is_kernel = std::holds_alternative<custom_gpu_primitive>(described);
        as_kernel = is_kernel ? static_cast<const clgraft_custom_gpu_primitive*>(dto) : nullptr;
        as_other = is_kernel ? nullptr : static_cast<const clgraft_primitive*>(dto);
    });
}
