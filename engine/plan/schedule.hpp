// Which stream runs each task, how the streams are ordered, and which buffer holds each tensor. It needs no device.
#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <variant>
#include <vector>

namespace clgraft::core {

struct schedule_input {
    struct tensor {
        size_t bytes = 0;
        size_t device = 0;
        /// It gets a buffer from the schedule. The graph's inputs, outputs and constants do not.
        bool intermediate = true;
    };
    struct task {
        size_t device = 0;
        std::vector<size_t> reads;
        /// No other task writes these, except that a task which alone reads a tensor may write it again.
        std::vector<size_t> writes;
    };

    std::vector<tensor> tensors;
    /// Writers come before their readers.
    std::vector<task> tasks;
    size_t streams_per_device = 1;
    bool reuse_buffers = true;
};

// Barrier and TriggerDownstream order the host's submissions, so that no wait is submitted before its event exists.
// WaitOnEP and ActivateNotification order the devices.

/// Counts down from two. The stream's own task and a trigger both arrive: the first ends, the second goes on.
struct barrier_step {
    size_t barrier = 0;
};
/// The stream's queue waits for a notification. If that is another device's, the host waits.
struct wait_step {
    size_t notification = 0;
};
struct launch_step {
    size_t task = 0;
};
/// Records the notification's event behind all of the stream's earlier work.
struct activate_step {
    size_t notification = 0;
};
/// Starts a task at each barrier that lists this trigger point.
struct trigger_step {
    size_t trigger = 0;
};

using step = std::variant<barrier_step, wait_step, launch_step, activate_step, trigger_step>;

std::string to_string(const step& printed);

/// Stream 0 is on device 0. Every other stream starts after what stream 0 held before the run, and stream 0 ends after
/// all others. So one run follows another, and the caller's own work, if it does so on stream 0.
struct schedule {
    static constexpr size_t no_buffer = std::numeric_limits<size_t>::max();

    struct stream {
        size_t device = 0;
        std::vector<step> steps;
    };
    struct position {
        size_t stream = 0;
        size_t step = 0;
    };
    struct buffer {
        size_t bytes = 0;
        size_t device = 0;
    };

    std::vector<stream> streams;
    size_t barrier_count = 0;
    /// For each notification, the stream that activates it.
    std::vector<size_t> notification_streams;
    /// For each trigger point, the barriers that list it.
    std::vector<std::vector<position>> triggers;
    std::vector<buffer> buffers;
    /// For each tensor.
    std::vector<size_t> buffer_of;
};

schedule make_schedule(const schedule_input& input);

} // namespace clgraft::core
