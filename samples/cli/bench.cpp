#include "loaded_model.hpp"
#include "read_files.hpp"
#include "steps.hpp"
#include "timing.hpp"

#include <set>

namespace cli {
namespace {

using namespace clgraft;
using profile = std::vector<profile_entry>;

std::vector<double> time_runs(const loaded_model& model, network& net, const options& given) {
    constexpr size_t usual_steps = 32;
    const size_t asked = std::max(given.runs, given.steps);
    const size_t runs = asked == 0 && !given.carried.empty() ? usual_steps : asked;
    stepper steps(model.engine(), model.inputs());
    std::vector<double> times;
    const auto began = std::chrono::steady_clock::now();
    while (runs != 0 ? times.size() < runs : times.size() < 5 || milliseconds_since(began) < 1000) {
        if (!given.carried.empty()) steps.advance(net);
        const auto start = std::chrono::steady_clock::now();
        net.enqueue().wait();
        times.push_back(milliseconds_since(start));
    }
    // What is studied next is a step too.
    if (!given.carried.empty()) steps.advance(net);
    return times;
}

/// Profiling slows launches down, so it has runs of its own.
profile profile_run(const loaded_model& model) {
    network net = model.make_network({.profiling = true});
    net.enqueue().wait();
    if (!model.program().carried().empty()) stepper(model.engine(), model.inputs()).advance(net);
    return net.enqueue().profile();
}

void write_trace(const std::string& path, const profile& run) {
    json events = json::array();
    std::set<size_t> lanes;
    for (const profile_entry& entry : run) {
        if (lanes.insert(entry.stream).second) {
            events.push_back({{"ph", "M"},
                              {"name", "thread_name"},
                              {"pid", 0},
                              {"tid", entry.stream},
                              {"args", {{"name", fmt::format("stream {}: {}", entry.stream, entry.device)}}}});
        }
        events.push_back({{"ph", "X"},
                          {"name", entry.node},
                          {"pid", 0},
                          {"tid", entry.stream},
                          {"ts", static_cast<double>(entry.start_ns) * 1e-3},
                          {"dur", static_cast<double>(entry.end_ns - entry.start_ns) * 1e-3}});
    }
    write_text(path, "trace", json_text({{"traceEvents", events}, {"displayTimeUnit", "ms"}}) + '\n');
}

} // namespace

exit_code bench(const options& given) {
    const console out(given.json);
    const loaded_model model(given, true);
    refuse_replacing(given.trace);
    network net = model.make_network();
    json report = model.first_run(net);
    model.engine().flush_cache();

    const std::vector<double> times = time_runs(model, net, given);
    report["runs"] = times.size();
    report["median_ms"] = quantile(times, 0.5);
    report["p10_ms"] = quantile(times, 0.1);
    report["p90_ms"] = quantile(times, 0.9);
    std::string text = describe_first_run(report) +
                       fmt::format("median {:.4g} ms over {} runs (10% to 90%: {:.4g} to {:.4g} ms)\n",
                                   quantile(times, 0.5), times.size(), quantile(times, 0.1), quantile(times, 0.9));

    if (!given.carried.empty()) {
        report["carried_length"] = net.carried_length();
        text += fmt::format("the carried tensors have grown to a length of {}\n", net.carried_length());
    }

    json survey = json::parse(survey_network(net));
    text += take_text(survey);
    report.update(survey);
    if (!given.trace.empty()) write_trace(given.trace, profile_run(model));
    out.report(report, text);
    return success;
}

} // namespace cli
