// What the studies share.
#pragma once

#include "document.hpp"
#include "runtime/network.hpp"

#include <nlohmann/json.hpp>

namespace clgraft::study {

using report = nlohmann::ordered_json;

/// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const report& made, int indent = -1);

double median(std::vector<double> values);

/// With the default options.
std::unique_ptr<core::network> plain_network(const std::shared_ptr<core::engine>& owner,
                                             const formats::document& graph);

/// The milliseconds of one run, to its end.
double time_run(core::network& timed);

/// The median milliseconds of the tasks of each label. The network has profiling on.
std::map<std::string, double> time_tasks(core::network& profiled);

/// The program's options, for runs that are timed.
program_options unchecked_options(const core::network& source);

/// What large built-in kernels reach on the engine's device. Zero if they cannot run there.
double reachable_gb_per_s(const std::shared_ptr<core::engine>& owner);
double reachable_gflop_per_s(const std::shared_ptr<core::engine>& owner);

} // namespace clgraft::study
