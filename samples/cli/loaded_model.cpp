#include "loaded_model.hpp"

#include "inputs.hpp"

namespace cli {
namespace {

using namespace clgraft;

engine open_engine(const options& given) {
    engine opened(engine_config{.device = given.device, .on_progress = show_progress});
    for (const std::string& path : given.plugins) opened.load_plugin(path);
    return opened;
}

program_options options_of(const options& given) {
    program_options chosen{given.streams, !given.no_fusion, !given.no_reuse};
    if (given.kernel_style == "cpu") chosen.style = kernel_style::cpu;
    if (given.kernel_style == "gpu") chosen.style = kernel_style::gpu;
    chosen.choices = given.choices;
    return chosen;
}

} // namespace

double milliseconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

loaded_model::loaded_model(const options& given, bool generate_inputs)
    : given_(given), engine_(open_engine(given)), program_(engine_, topology::load(given.model), options_of(given)),
      inputs_(make_inputs(engine_, program_.inputs(), given, generate_inputs)) {}

network loaded_model::make_network(const network_config& config) const {
    network made(program_, config);
    for (const auto& [name, input] : inputs_) made.set_input_data(name, input);
    set_parameters(made, given_.parameters);
    return made;
}

json loaded_model::first_run(network& network) const {
    network.enqueue().wait();
    const double elapsed = milliseconds_since(have_device_);
    const cache_stats stats = engine_.get_cache_stats();
    return {{"device", engine_.device().name},
            {"cache", {{"hits", stats.hits}, {"compiles", stats.compiles}}},
            {"launches", json::parse(network.describe_plan(plan_format::json)).at("launches")},
            {"first_result_ms", elapsed}};
}

std::string describe_first_run(const json& report) {
    return fmt::format("{}: first result in {:.1f} ms (launches: {}, compiled: {}, from the cache: {})\n",
                       report["device"].get<std::string>(), report["first_result_ms"].get<double>(),
                       report["launches"].get<int>(), report["cache"]["compiles"].get<int>(),
                       report["cache"]["hits"].get<int>());
}

} // namespace cli
