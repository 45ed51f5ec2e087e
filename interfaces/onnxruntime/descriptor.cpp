#include "descriptor.hpp"

#include "ort_api.hpp"

#include <clgraft/primitives.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>

namespace clgraft::ort {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kernel_type = "custom_gpu_primitive";

json parse_object(const std::string& text) {
    json parsed;
    try {
        parsed = json::parse(text);
    } catch (const json::exception& cause) {
        refuse("the descriptor is not valid JSON: {}", cause.what());
    }
    if (!parsed.is_object() || parsed.empty()) refuse("the descriptor must be a JSON object that describes a kernel");
    return parsed;
}

} // namespace

std::string input_name(size_t index) { return fmt::format("input {}", index); }

custom_gpu_primitive read_descriptor(const std::string& text, const std::string& id, size_t input_count) {
    const json given = parse_object(text);
    if (given.contains("type") && given["type"] != kernel_type) refuse("the descriptor's type must be {}", kernel_type);
    if (given.contains("device")) refuse("the descriptor may not name a device: the application chooses it");

    // The text itself is passed on, so that the topology reader's checks for repeated keys and deep nesting see it.
    std::string added;
    if (!given.contains("type")) added += fmt::format(R"("type": "{}", )", kernel_type);
    if (!given.contains("id"))
        added += fmt::format(R"("id": {}, )", json(id).dump(-1, ' ', false, json::error_handler_t::replace));
    const std::string file =
        fmt::format(R"({{"version": 1, "nodes": [{{{}{}]}})", added, text.substr(text.find('{') + 1));
    auto kernel = std::get<custom_gpu_primitive>(topology::from_json(file).nodes().at(0));

    if (!kernel.input.empty() && kernel.input.size() != input_count)
        refuse("the descriptor lists {} inputs, but the node has {}", kernel.input.size(), input_count);
    kernel.id = id;
    kernel.input.clear();
    kernel.guess_missing_shapes("give the shape in the descriptor's output_layouts");
    for (size_t i = 0; i < input_count; ++i) kernel.input.push_back(input_name(i));
    return kernel;
}

void place_files(custom_gpu_primitive& kernel, const std::string& folder) {
    detail::for_each_path(kernel, [&](std::string& path) {
        if (folder.empty()) {
            refuse("the descriptor names the path \"{}\", but the application has given no folder for kernel "
                   "files. Set the session config entry clgraft.kernel_dir, or kernel_dir in clgraft::ort::options",
                   path);
        }
        const fs::path relative = fs::path(path).lexically_normal();
        if (relative.is_absolute() || (!relative.empty() && *relative.begin() == ".."))
            refuse("the path \"{}\" must be relative to the kernel folder {}, and stay inside it", path, folder);
        path = folder / relative;
    });
    if (!folder.empty()) kernel.include_dirs.push_back(folder);
}

void add_with_dense_outputs(topology& graph, const custom_gpu_primitive& kernel) {
    graph.add(kernel);
    const bool inputs_are_dense = std::all_of(kernel.input_layouts.begin(), kernel.input_layouts.end(),
                                              [](const layout& wanted) { return wanted.is_dense(); });
    std::vector<std::string> names;
    for (const layout& output : kernel.output_layouts()) {
        std::string name = names.empty() ? kernel.id : fmt::format("{}:{}", kernel.id, names.size());
        if (output.source == shape_source::like_input ? !inputs_are_dense : !output.is_dense()) {
            const reorder dense(name + " made dense", name, layout::unshaped(data_type::unset));
            graph.add(dense);
            name = dense.id;
        }
        names.push_back(name);
    }
    graph.set_outputs(names);
}

} // namespace clgraft::ort
