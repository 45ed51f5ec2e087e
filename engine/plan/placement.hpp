// The two decisions behind a schedule: streams first, then buffers.
#pragma once

#include "plan/schedule.hpp"

#include <cstdint>

namespace clgraft::core {

/// For each stream, how many of its tasks are known to have ended.
using vector_clock = std::vector<uint32_t>;

struct placed_task {
    size_t stream = 0;
    /// Counted from 1.
    uint32_t position = 0;
    /// What is known when it starts.
    vector_clock clock;
    /// The tasks of other streams that it must wait for. None is implied by the others, or by its stream's past.
    std::vector<size_t> waits;

    bool follows(const placed_task& other) const {
        return other.stream < clock.size() && clock[other.stream] >= other.position;
    }
};

struct placement {
    std::vector<size_t> stream_devices;
    /// The input's tasks, and then two that launch nothing: the run's start and its end, both on stream 0.
    std::vector<placed_task> tasks;

    size_t start() const { return tasks.size() - 2; }
    size_t end() const { return tasks.size() - 1; }
};

placement assign_streams(const schedule_input& input);

/// Fills in the schedule's buffers. One is reused only by a task that follows all of its earlier uses.
void assign_buffers(const schedule_input& input, const placement& placed, schedule& result);

} // namespace clgraft::core
