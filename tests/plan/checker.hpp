// Proves a schedule safe from the meaning of its five steps alone. It shares no code with the planner.
#pragma once

#include "plan/schedule.hpp"

#include <optional>
#include <string>

namespace test {

enum class fault_kind {
    /// An index is out of range, a task does not run exactly once on its device, or a buffer cannot hold its tensor.
    malformed,
    /// Some step is never reached.
    deadlock,
    /// The host may submit a wait before the notification's event is recorded.
    early_wait,
    /// Two accesses to one buffer, one of them a write, may overlap or come in the wrong order. That includes the
    /// accesses of the next run, and the caller's own on stream 0 between the runs.
    unordered,
    /// A wait orders nothing that the others do not.
    implied_wait,
};

struct fault {
    fault_kind kind;
    std::string message;
};

/// The first fault, in the order of the kinds.
std::optional<fault> find_fault(const clgraft::core::schedule_input& input, const clgraft::core::schedule& plan);

} // namespace test
