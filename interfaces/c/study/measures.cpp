#include "study/measures.hpp"

#include "tune/confirm.hpp"

#include <clgraft/primitives.hpp>

#include <chrono>

namespace clgraft::study {
namespace {

/// Doubles the side of a square input until a run is long enough to time. Returns `work` for each nanosecond.
double rate_of(const std::shared_ptr<core::engine>& owner, const primitive& described,
               double (*work)(double side)) try {
    constexpr double long_enough_ms = 8;
    constexpr int64_t largest_side = 4096;
    formats::document graph;
    graph.add(pack(input_layout("x", {data_type::f32, {"N", "N"}})));
    graph.add(described);
    const auto timed = plain_network(owner, graph);
    for (int64_t side = 64;; side *= 2) {
        timed->set_input("x", core::memory::allocate(owner, {data_type::f32, {side, side}}));
        const double least = std::min({time_run(*timed), time_run(*timed), time_run(*timed)});
        if (least > long_enough_ms || side == largest_side) return work(static_cast<double>(side)) / least * 1e-6;
    }
} catch (const error&) {
    return 0;
}

} // namespace

std::string dump(const report& made, int indent) {
    return made.dump(indent, ' ', false, report::error_handler_t::replace);
}

double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::unique_ptr<core::network> plain_network(const std::shared_ptr<core::engine>& owner,
                                             const formats::document& graph) {
    return std::make_unique<core::network>(std::make_shared<core::program>(owner, graph.validated(), program_options()),
                                           network_config(), core::confirm_winners);
}

double time_run(core::network& timed) {
    const auto start = std::chrono::steady_clock::now();
    timed.execute({})->native->wait();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

std::map<std::string, double> time_tasks(core::network& profiled) {
    // A driver may compile at the first launch.
    const size_t runs = time_run(profiled) > 1000 ? 3 : 9;
    std::map<std::string, std::vector<double>> samples;
    for (size_t run = 0; run < runs; ++run) {
        for (const profile_entry& entry : profiled.execute({})->profile())
            samples.try_emplace(entry.node, runs).first->second[run] +=
                static_cast<double>(entry.end_ns - entry.start_ns) * 1e-6;
    }
    std::map<std::string, double> times;
    for (const auto& [label, each] : samples) times[label] = median(each);
    return times;
}

program_options unchecked_options(const core::network& source) {
    program_options options = source.compiled().recipe().options;
    options.check = false;
    return options;
}

double reachable_gb_per_s(const std::shared_ptr<core::engine>& owner) {
    return rate_of(owner, pack(elementwise("y", {"x"}, "x0 + 1")),
                   [](double side) { return 2 * side * side * sizeof(float); });
}

double reachable_gflop_per_s(const std::shared_ptr<core::engine>& owner) {
    return rate_of(owner, pack(gemm("y", {"x", "x"})), [](double side) { return 2 * side * side * side; });
}

} // namespace clgraft::study
