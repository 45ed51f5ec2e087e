// The commands for a device that is new to clgraft: one checks every built-in on it, and one calibrates them.
#include "device_trial.hpp"
#include "loaded_model.hpp"
#include "timing.hpp"

#include <clgraft/tuning.hpp>

#include <cmath>

namespace cli {
namespace {

using namespace clgraft;

/// It has no tuning results, so what is measured is the same for everyone.
engine untuned_engine(const options& given) {
    return engine(engine_config{.device = given.device, .tuning_file = "off"});
}

std::vector<device_case> cases_for(const device_info& device) {
    constexpr uint64_t units_of_a_card = 16;
    return device_cases(device.type != device_type::cpu && device.compute_units >= units_of_a_card);
}

/// The options that calibration compares, where they are not all of a choice's own.
const std::map<std::string, std::vector<std::string>> compared_options{{"gemm_tile", {"64", "128"}},
                                                                       {"gemm_split", {"on", "finer"}}};

/// How each option of one choice has done against the default.
struct standing {
    /// The logarithms of its times over the default's, summed over the cases.
    std::map<std::string, double> log_ratios;
    /// What went wrong with it.
    std::map<std::string, std::string> failures;
    size_t cases = 0;

    double ratio(const std::string& option) const {
        return std::exp(log_ratios.at(option) / static_cast<double>(cases));
    }

    /// Empty if none is clearly faster than the default.
    std::string winner() const {
        std::pair<double, std::string> best{0.97, ""};
        for (const auto& item : log_ratios) {
            if (!failures.contains(item.first)) best = std::min(best, {ratio(item.first), item.first});
        }
        return best.second;
    }
};

void compare_options(const device_trial& trial, network& usual, const json& choice, standing& table) {
    constexpr int turns = 7;
    const std::string name = choice["name"];
    const std::vector<std::string> usable = choice["options"];
    const std::vector<std::string>& compared = compared_options.contains(name) ? compared_options.at(name) : usable;
    if (compared.size() < 2 ||
        !std::ranges::all_of(compared, [&](const auto& option) { return std::ranges::count(usable, option) != 0; }))
        return;
    ++table.cases;
    for (const std::string& option : compared) {
        table.log_ratios.try_emplace(option, 0);
        if (option == choice["chosen"].get<std::string>()) continue;
        try {
            network other = trial.make_network({fmt::format("{}={}", name, option)});
            trial.check(other);
            std::vector<double> ratios;
            for (int turn = 0; turn < turns; ++turn) {
                const double own = device_trial::milliseconds(other);
                ratios.push_back(own / device_trial::milliseconds(usual));
            }
            table.log_ratios[option] += std::log(quantile(ratios, 0.5));
        } catch (const error& failure) {
            table.failures[option] = failure.what();
        }
    }
}

} // namespace

exit_code test_device(const options& given) {
    const console out(given.json);
    const engine owner = untuned_engine(given);
    const auto start = std::chrono::steady_clock::now();
    json report{{"version", clgraft_version()}, {"device", describe_device(owner.device())}, {"cases", json::array()}};
    // Each line is printed at once, so that a driver's crash leaves those before it.
    const auto show = [&](const std::string& text) {
        if (!given.json) out.print(text);
    };
    show(fmt::format("clgraft {}\n", clgraft_version()));
    for (const auto& fact : report["device"].items())
        show(fmt::format("  {}: {}\n", fact.key(), json_text(fact.value())));
    size_t failures = 0;
    for (const device_case& described : cases_for(owner.device())) {
        json& row = report["cases"].emplace_back(json{{"name", described.name}, {"kind", described.node.kind}});
        show(fmt::format("{:<42}", described.name));
        try {
            const device_trial trial(owner, described, style_of(given));
            network net = trial.make_network();
            const double largest = trial.check(net);
            const double time = quantile(
                {device_trial::milliseconds(net), device_trial::milliseconds(net), device_trial::milliseconds(net)},
                0.5);
            row.update({{"error", largest}, {"ms", time}});
            show(fmt::format("ok  error {:<7.1e} {:>9.4f} ms  {}\n", largest, time, trial.speed(net, time)));
        } catch (const error& failure) {
            ++failures;
            row["failure"] = failure.what() + (failure.build_log().empty() ? "" : '\n' + failure.build_log());
            show(fmt::format("FAILED: {}\n", row["failure"].get<std::string>()));
        }
    }
    report["failures"] = failures;
    out.report(report, fmt::format("{} of {} cases failed, in {:.0f} s\n", failures, report["cases"].size(),
                                   milliseconds_since(start) / 1000));
    return failures == 0 ? success : mismatch;
}

exit_code calibrate(const options& given) {
    const console out(given.json);
    options of_device;
    for (const auto member : {&options::device, &options::kernel_style, &options::tuning_file})
        of_device.*member = given.*member;
    of_device.json = given.json, of_device.searches = given.searches, of_device.budget = given.budget;
    if (given != of_device)
        refuse("without a model, tune takes only --device, --kernel-style, --budget, --tuning and --json");
    const json file = json::parse(describe_tuning(given.tuning_file))["file"];
    const engine owner = untuned_engine(given);
    const auto start = std::chrono::steady_clock::now();
    std::map<std::string, standing> standings;
    bool is_finished = true;
    for (const device_case& described : cases_for(owner.device())) {
        if (described.calibrates.empty()) continue;
        is_finished = given.budget == 0 || milliseconds_since(start) < 1000 * given.budget;
        if (!is_finished) break;
        notice("measuring " + described.name);
        const device_trial trial(owner, described, style_of(given));
        network usual = trial.make_network();
        trial.check(usual);
        const json plan = json::parse(usual.describe_plan(plan_format::json));
        for (const json& choice : plan["choices"]) {
            if (std::ranges::count(described.calibrates, choice["name"].get<std::string>()) != 0)
                compare_options(trial, usual, choice, standings[choice["name"]]);
        }
    }

    json report{{"file", file},
                {"ended", is_finished ? "finished" : "out_of_time"},
                {"choices", json::object()},
                {"ratios", json::object()}};
    std::vector<std::string> winners;
    std::string text;
    for (const auto& [name, table] : standings) {
        for (const auto& [option, ignored] : table.log_ratios) {
            const bool has_failed = table.failures.contains(option);
            report["ratios"][name][option] = has_failed ? json() : json(table.ratio(option));
            text += fmt::format("{}={}: {}\n", name, option,
                                has_failed ? table.failures.at(option)
                                           : fmt::format("{:.2f} of the default's time", table.ratio(option)));
        }
        if (!is_finished || table.winner().empty()) continue;
        report["choices"][name] = table.winner();
        winners.push_back(name + "=" + table.winner());
    }
    // A part of the cases may favour other options than all do, and would replace a whole calibration.
    if (is_finished)
        store_calibration(engine(engine_config{.device = given.device, .tuning_file = given.tuning_file}), winners);
    const double seconds = milliseconds_since(start) / 1000;
    report["seconds"] = seconds;
    if (is_finished) {
        text += fmt::format("finished after {:.1f} s; {}; {}\n", seconds,
                            winners.empty() ? "no default was beaten"
                                            : fmt::format("the device does best with {}", fmt::join(winners, " ")),
                            file.is_null() ? "there is no tuning file, so nothing was stored"
                                           : "that is in " + file.get<std::string>());
    } else {
        text += fmt::format("out of time after {:.1f} s, so nothing was stored; give a larger --budget\n", seconds);
    }
    out.report(report, text);
    return success;
}

} // namespace cli
