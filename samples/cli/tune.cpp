// The commands that search for tuning results, and that manage them.
#include "loaded_model.hpp"
#include "supervisor.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <thread>

namespace cli {
namespace {

using namespace clgraft;

std::atomic<bool> interrupted = false;

/// Call it before a driver starts threads. The signals are blocked, not handled, so that the linker which PoCL starts
/// survives them too.
void watch_for_interrupts() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, interrupt_signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    sigdelset(&signals, SIGINT);
    sigdelset(&signals, SIGTERM);
    std::thread([signals] {
        int number = 0;
        sigwait(&signals, &number);
        interrupted = true;
        notice("stopping, and keeping what was found; interrupt again to quit at once");
        sigwait(&signals, &number);
        _exit(128 + SIGINT);
    }).detach();
}

/// A terminal has one line that is kept up to date. A log gets a line every few seconds.
class progress_display {
public:
    bool operator()(const tuning_progress& now) {
        constexpr double seconds_between_lines = 5;
        if (now.default_ms != 0 && (is_terminal_ || now.seconds >= next_line_)) {
            next_line_ = now.seconds + seconds_between_lines;
            const std::string line = fmt::format(
                "{:.0f} s, {} of {} nodes done; {:.30}: {} tried, {:.3g} ms (default {:.3g})", now.seconds,
                now.nodes_done, now.node_count, json_text(now.node), now.candidates, now.best_ms, now.default_ms);
            std::cerr << (is_terminal_ ? fmt::format("\r\x1b[K{:.79}\r", line) : line + '\n');
        }
        return !interrupted;
    }

private:
    bool is_terminal_ = isatty(STDERR_FILENO) != 0;
    double next_line_ = 0;
};

std::string choices_text(const json& choices) {
    std::vector<std::string> items;
    for (const auto& item : choices.items()) items.push_back(item.key() + "=" + item.value().get<std::string>());
    return fmt::format("{}", fmt::join(items, " "));
}

std::string node_text(const json& node) {
    std::string text = json_text(node["nodes"][0]);
    if (node["nodes"].size() > 1) text += fmt::format(" and {} like it", node["nodes"].size() - 1);
    if (node.contains("skipped")) return text + ": not tuned: " + node["skipped"].get<std::string>() + '\n';
    if (!node.contains("default_ms")) return text + ": not reached\n";
    const json& candidates = node["candidates"];
    const double usual = node["default_ms"];
    text +=
        fmt::format(": {} {} candidates tried; ", node["complete"] == true ? "all" : "the first", candidates.size());
    if (node.contains("winner")) {
        const double best = node["winner"]["ms"];
        text += fmt::format("{:.4g} ms, down from {:.4g} ({:.2f} times as fast)\n  {}\n", best, usual, usual / best,
                            choices_text(node["winner"]["choices"]));
    } else {
        text += fmt::format("none beats the default's {:.4g} ms\n", usual);
    }
    for (const auto& [outcome, words] : {std::pair("mismatch", "gave other results"), std::pair("failed", "failed")}) {
        const auto has_outcome = [key = outcome](const json& item) { return item.contains(key); };
        const auto first = std::find_if(candidates.begin(), candidates.end(), has_outcome);
        if (first == candidates.end()) continue;
        text += fmt::format("  {} {}, such as {}: {}\n", std::count_if(first, candidates.end(), has_outcome), words,
                            choices_text(first->at("choices")), first->at(outcome).get<std::string>());
    }
    return text;
}

std::string entry_text(const json& entry) {
    const json& device = entry["device"];
    if (entry["key"] == "calibration")
        return fmt::format("calibration: {}\n  on {}, driver {}\n",
                           entry["choices"].empty() ? "the defaults" : choices_text(entry["choices"]),
                           device["name"].get<std::string>(), device["driver_version"].get<std::string>());
    return fmt::format("{} {}: {}\n  {} ms, down from {}, on {}, driver {}\n", entry["kind"].get<std::string>(),
                       json_text(entry.value("inputs", json())), choices_text(entry["choices"]),
                       entry.value("tuned_ms", json()).dump(), entry.value("default_ms", json()).dump(),
                       device["name"].get<std::string>(), device["driver_version"].get<std::string>());
}

std::string tuning_file_of(const json& report) {
    return report["file"].is_null() ? "" : report["file"].get<std::string>();
}

} // namespace

exit_code tune(const options& given) {
    if (given.model.empty()) return calibrate(given);
    const console out(given.json);
    watch_for_interrupts();
    const loaded_model model(given, true);
    const json report =
        json::parse(tune_network(model.make_network(), {given.budget, given.max_candidates, given.tolerance,
                                                        given.tuned_nodes, progress_display()}));
    show_progress(nullptr, 0, 0, "");

    std::string text;
    for (const json& node : report["nodes"]) text += node_text(node);
    if (report["nodes"].empty() && report["ended"] == "finished") text += "no node has more than one way to run\n";
    const std::string file = tuning_file_of(report);
    const bool has_winner = std::any_of(report["nodes"].begin(), report["nodes"].end(),
                                        [](const json& node) { return node.contains("winner"); });
    text += fmt::format("{} after {:.1f} s; {}\n",
                        report["ended"] == "out_of_time" ? "out of time" : report["ended"].get<std::string>(),
                        report["seconds"].get<double>(),
                        !has_winner    ? "no default was beaten"
                        : file.empty() ? "there is no tuning file, so nothing was stored"
                                       : "winners are in " + file);
    out.report(report, text);
    return success;
}

exit_code tuning(const options& given) {
    const std::string& action = given.tuning_action;
    const bool copies = action == "export" || action == "import";
    if (copies == given.other_tuning_file.empty()) refuse("tuning {} takes {} FILE", action, copies ? "a" : "no");
    const console out(given.json);
    if (copies) {
        const size_t count =
            (action == "export" ? export_tuning : import_tuning)(given.other_tuning_file, given.tuning_file);
        out.report({{"copied", count}}, fmt::format("{}ed {} entries\n", action, count));
        return success;
    }
    if (action == "clear") clear_tuning(given.tuning_file);
    const json report = json::parse(describe_tuning(given.tuning_file));
    const std::string file = tuning_file_of(report);
    std::string text =
        fmt::format("{}: {} entries\n", file.empty() ? "no tuning file" : file, report["entries"].size());
    for (const json& entry : report["entries"]) text += entry_text(entry);
    if (report["unreadable"] != 0)
        text +=
            fmt::format("and {} lines that are damaged or from a later release\n", report["unreadable"].get<size_t>());
    out.report(report, text);
    return success;
}

} // namespace cli
