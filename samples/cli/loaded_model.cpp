#include "loaded_model.hpp"

#include "flag_values.hpp"

#include "inputs.hpp"
#include "onnx_file.hpp"
#include "supervisor.hpp"
#include "timing.hpp"

namespace cli {
namespace {

using namespace clgraft;

engine open_engine(const options& given) {
    engine_config config{.device = given.device, .on_progress = show_progress, .tuning_file = given.tuning_file};
    if (config.device.empty() && is_cuda_file(given.model) && std::getenv("CLGRAFT_DEVICE") == nullptr)
        config.device = "cuda";
    if (given.simulated) {
        // The cache's keys do not cover the build options that Oclgrind itself was given.
        config.disk_cache = false;
        config.device = "oclgrind";
        if (!json::parse(describe_tuning(given.tuning_file))["entries"].empty())
            notice("tuned winners belong to their device; to check them here, --choose what plan marks as tuned");
    }
    report_launches(given, config);
    engine opened(config);
    for (const std::string& path : given.plugins) opened.load_plugin(path);
    return opened;
}

program_options options_of(const options& given) {
    program_options chosen{given.streams, !given.no_fusion, !given.no_reuse};
    chosen.kernel_style = style_of(given);
    if (!given.precision.empty()) chosen.precision = parse_data_type(given.precision);
    chosen.choices = given.choices;
    chosen.check = !given.check.empty();
    chosen.carried = given.carried;
    return chosen;
}

/// Empty if there are no taps.
std::vector<std::string> outputs_with_taps(const topology& graph, const engine& owner, const options& given) {
    if (given.taps.empty()) return {};
    program_options whole = options_of(given);
    whole.carried.clear();
    std::vector<std::string> outputs = program(owner, graph, whole).outputs();
    for (const std::string& name : given.taps) {
        if (std::ranges::count(outputs, name) == 0) outputs.push_back(name);
    }
    return outputs;
}

/// An ONNX model gets its taps from the importer, which must keep those tensors.
kernel_model with_taps(kernel_model source, const engine& owner, const options& given) {
    if (!given.taps.empty()) source.graph.set_outputs(outputs_with_taps(source.graph, owner, given));
    return source;
}

kernel_model load_source(const engine& owner, const options& given) {
    if (given.onnx != onnx_flags() && !is_onnx_file(given.model))
        refuse("flags such as --bindings and --custom-layers are for an .onnx model");
    if (is_kernel_file(given.model)) return with_taps(load_kernel_file(owner, given), owner, given);
    if (given.kernel != kernel_options())
        refuse("flags such as --arg, --gws and -D are for a lone kernel file; {} must say such things itself",
               given.model);
    return is_onnx_file(given.model) ? kernel_model{load_onnx_file(given)}
                                     : with_taps({topology::load(given.model)}, owner, given);
}

/// The flags name a lone kernel's parameters.
options with_input_ids(options given, const kernel_model& source) {
    for (std::string& item : given.inputs) {
        const auto parts = split_assignment(item);
        if (parts && source.input_ids.contains(parts->first))
            item = source.input_ids.at(parts->first) + '=' + parts->second;
    }
    return given;
}

} // namespace

kernel_style style_of(const options& given) {
    if (given.kernel_style == "device") return kernel_style::device;
    return given.kernel_style == "cpu" ? kernel_style::cpu : kernel_style::gpu;
}

loaded_model::loaded_model(const options& given, bool generate_inputs)
    : given_(given), engine_(open_engine(given)), source_(load_source(engine_, given)),
      program_(engine_, source_.graph, options_of(given)),
      inputs_(make_inputs(engine_, program_, with_input_ids(given, source_), generate_inputs)) {
    if (!source_.guesses.empty()) {
        notice(fmt::format("taking the defaults for {}", fmt::join(source_.guesses, " and ")));
        if (given.check.empty() && !given.only_plans) confirm_guesses();
    }
    if (!given.kernel.saved_topology.empty())
        save_kernel_topology(source_.graph, outputs_with_taps(source_.graph, engine_, given), given);
}

void loaded_model::confirm_guesses() {
    make_network().enqueue().wait();
    // The kernel may have written to an input.
    inputs_ = make_inputs(engine_, program_, with_input_ids(given_, source_), true);
    source_.graph = without_guesses(source_.graph);
    source_ = with_taps(source_, engine_, given_);
    program_ = clgraft::program(engine_, source_.graph, options_of(given_));
}

network loaded_model::make_network(const network_config& config) const {
    network made(program_, config);
    for (const auto& [name, input] : inputs_) made.set_input_data(name, input);
    set_parameters(made, given_.parameters);
    return made;
}

json loaded_model::first_run(network& network) const {
    const auto count_launches = [&] { return json::parse(network.describe_plan(plan_format::json)).at("launches"); };
    network.prepare();
    // Carried tensors have other shapes after the run. Segments have no plans before it.
    const bool asks_first = !program_.carried().empty();
    const auto asked = std::chrono::steady_clock::now();
    json launches = asks_first ? count_launches() : json();
    const double describing = milliseconds_since(asked);
    {
        const std::jthread ticker = show_first_run();
        network.enqueue().wait();
    }
    const double elapsed = milliseconds_since(have_device_) - describing;
    if (!asks_first) launches = count_launches();
    const cache_stats stats = engine_.get_cache_stats();
    return {{"device", engine_.device().name},
            {"cache", {{"hits", stats.hits}, {"compiles", stats.compiles}}},
            {"launches", launches},
            {"first_result_ms", elapsed},
            {"grafts", json::parse(describe_grafts(source_.graph))}};
}

std::string describe_first_run(const json& report) {
    std::string grafts;
    for (const json& item : report["grafts"])
        grafts += fmt::format("{} (sites: {})\n", item["binding"].get<std::string>(), item["sites"].get<int>());
    return grafts + fmt::format("{}: first result in {:.1f} ms (launches: {}, compiled: {}, from the cache: {})\n",
                                report["device"].get<std::string>(), report["first_result_ms"].get<double>(),
                                report["launches"].get<int>(), report["cache"]["compiles"].get<int>(),
                                report["cache"]["hits"].get<int>());
}

} // namespace cli
