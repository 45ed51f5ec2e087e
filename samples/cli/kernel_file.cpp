#include "kernel_file.hpp"

#include "console.hpp"
#include "flag_values.hpp"
#include "read_files.hpp"

#include <filesystem>

namespace cli {
namespace {

using namespace clgraft;
namespace fs = std::filesystem;

std::map<std::string, std::string> flag_forms() {
    return {{"input", "--input {name}=FILE.npy"},
            {"shape", "--shape {name}={value}"},
            {"reference", "--expect {name}=FILE.npy"},
            {"type", "--shape {name}={value}:SIZES"},
            {"value", "--arg {name}={value}"},
            {"bytes", "--bytes {name}={value}"},
            {"fill", "--fill {name}={value}"},
            {"partial", "--partial {name}"},
            {"in_place", "--in-place {name}"},
            {"record", "--input {name}=FILE.npy"},
            {"reinterpret", "--reinterpret {name}"},
            {"entry_point", "--entry {value}"},
            {"gws", "--gws {value}"},
            {"lws", "--lws {value}"}};
}

std::pair<std::string, std::string> split_setting(std::string_view flag, const std::string& item) {
    const auto parts = split_assignment(item);
    if (!parts) refuse("{} {}: expected NAME=VALUE, with the name of one of the kernel's parameters", flag, item);
    return *parts;
}

custom_gpu_primitive describe_kernel(const options& given) {
    const kernel_options& flags = given.kernel;
    custom_gpu_primitive kernel;
    const bool is_cuda = is_cuda_file(given.model);
    (is_cuda ? kernel.cuda_files : kernel.kernel_files) = {given.model};
    kernel.kernel_entry_point = flags.entry_point;
    (is_cuda ? kernel.cuda_build_options : kernel.build_options) = flags.build_options;
    kernel.gws = parse_sizes(flags.gws);
    kernel.lws = parse_sizes(flags.lws);
    kernel.global_offset = parse_sizes(flags.global_offset);
    kernel.constraints = flags.constraints;
    for (const std::string& item : flags.tunables) {
        const auto parts = split_assignment(item);
        if (!parts) refuse("--tunable {}: expected NAME=VALUES, as in TILE=4,8,16", item);
        kernel.tunables.push_back({parts->first, parse_sizes(parts->second).values()});
    }
    for (const std::string& item : flags.defines) {
        const size_t equals = item.find('=');
        kernel.defines.push_back({item.substr(0, equals), equals != std::string::npos ? item.substr(equals + 1) : "1"});
    }
    return kernel;
}

void add_shape(const std::string& item, std::vector<kernel_setting>& settings) {
    const auto [name, text] = split_setting("--shape", item);
    const layout shape = parse_shape(text);
    const std::string sizes = text.substr(text.find(':') + 1);
    settings.push_back(is_name(sizes) ? kernel_setting{"shape", name, sizes}
                                      : kernel_setting{"shape", name, "", layout(data_type::unset, shape.shape)});
    if (shape.data_type != data_type::unset) settings.push_back({"type", name, to_string(shape.data_type)});
}

std::vector<kernel_setting> read_settings(const options& given) {
    const kernel_options& flags = given.kernel;
    std::vector<kernel_setting> settings;
    for (const std::string& item : given.inputs) {
        const auto [name, file] = split_assignment(item).value_or(std::pair("", item));
        const host_array array = load_npy(file);
        settings.push_back({"input", name, "", array.layout});
        if (!array.record.empty()) settings.push_back({"record", name, array.record});
    }
    for (const std::string& item : flags.shapes) add_shape(item, settings);
    for (const std::string& item : given.expected) {
        const auto [name, file] = split_assignment(item).value_or(std::pair("", item));
        settings.push_back({"reference", name, "", load_npy(file).layout});
    }
    for (const auto& [key, flag, items] :
         {std::tuple("value", "--arg", &flags.scalars), std::tuple("bytes", "--bytes", &flags.bytes),
          std::tuple("fill", "--fill", &flags.fills)}) {
        for (const std::string& item : *items) {
            const auto [name, text] = split_setting(flag, item);
            settings.push_back({key, name, text});
        }
    }
    for (const std::string& name : flags.partial) settings.push_back({"partial", name});
    for (const std::string& name : flags.in_place) settings.push_back({"in_place", name});
    for (const std::string& name : flags.reinterpreted) settings.push_back({"reinterpret", name});
    return settings;
}

/// A copy in which each guess has this advice. An empty one takes the marks away.
topology with_advice(const topology& graph, const std::string& advice, const std::string& source_file = {}) {
    topology copy;
    for (any_primitive& node : graph.nodes()) {
        if (auto* kernel = std::get_if<custom_gpu_primitive>(&node)) {
            if (!source_file.empty())
                (is_cuda_file(source_file) ? kernel->cuda_files : kernel->kernel_files) = {source_file};
            for (kernel_argument& argument : kernel->kernel_arguments) {
                if (!argument.guessed.empty()) argument.guessed = advice;
            }
        }
        std::visit([&](const auto& held) { copy.add(held); }, node);
    }
    return copy;
}

} // namespace

bool is_cuda_file(const std::string& path) { return extension_of(path) == ".cu"; }

bool is_kernel_file(const std::string& path) {
    return extension_of(path) == ".cl" || extension_of(path) == ".ocl" || is_cuda_file(path);
}

kernel_model load_kernel_file(const engine& engine, const options& given) {
    const kernel_binding bound = bind_kernel(engine, describe_kernel(given), {read_settings(given), flag_forms()});
    for (const std::string& message : bound.notices) notice(message);
    if (!bound.graph) throw error(status::internal_error, "the kernel was bound, but has no topology");
    kernel_model model{*bound.graph, bound.guesses};
    for (size_t i = 0; i < bound.inputs.size(); ++i) model.input_ids[bound.inputs[i]] = bound.input_ids[i];
    for (size_t i = 0; i < bound.outputs.size(); ++i) model.records[bound.outputs[i]] = bound.records[i];
    return model;
}

topology without_guesses(const topology& graph) { return with_advice(graph, ""); }

void save_kernel_topology(const topology& graph, const std::vector<std::string>& outputs, const options& given) {
    const std::string& path = given.kernel.saved_topology;
    topology saved = with_advice(graph, R"(set output_layouts and gws, and remove "guessed")",
                                 fs::proximate(given.model, fs::absolute(path).parent_path()));
    saved.set_outputs(outputs);
    refuse_replacing(path);
    write_text(path, "topology", saved.to_json());
}

} // namespace cli
