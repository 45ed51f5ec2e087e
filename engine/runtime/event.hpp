#pragma once

#include "runtime/engine.hpp"

#include <clgraft/event.hpp>

#include <optional>

namespace clgraft::core {

/// The device's events around one task. For a kernel alone, `first` is null and `last` is the kernel's own.
struct task_timing {
    std::string node;
    std::string device;
    size_t stream = 0;
    std::shared_ptr<driver::event> first;
    std::shared_ptr<driver::event> last;
};

/// The end of a run, or a caller's event, on the engine's own device. Immutable.
struct event {
    std::shared_ptr<engine> owner;
    std::shared_ptr<driver::event> native;
    /// Set for a run with profiling.
    std::optional<std::vector<task_timing>> timings = {};

    /// Waits. The entries are in the order of their start.
    std::vector<profile_entry> profile() const;
};

} // namespace clgraft::core
