#include "runtime/event.hpp"

#include "ir/errors.hpp"

namespace clgraft::core {

std::vector<profile_entry> event::profile() const {
    if (!timings) refuse("this event has no profile: make the network with profiling on");
    native->wait();
    std::vector<profile_entry> entries;
    for (const task_timing& timed : *timings) {
        if (!timed.last) continue;
        timed.last->wait();
        driver::time_span span = timed.last->timing();
        if (timed.first) span.start = timed.first->timing().end;
        entries.push_back({timed.node, timed.device, timed.stream, span.start, span.end});
    }
    std::stable_sort(entries.begin(), entries.end(),
                     [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
    const int64_t origin = entries.empty() ? 0 : entries.front().start_ns;
    for (profile_entry& entry : entries) {
        entry.start_ns -= origin;
        entry.end_ns -= origin;
    }
    return entries;
}

} // namespace clgraft::core
