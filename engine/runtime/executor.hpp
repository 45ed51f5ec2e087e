#pragma once

#include "runtime/bound_plan.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace clgraft::core {

/// Submits the steps of a plan's streams. A task runs one stream from some step on, until the stream ends or a barrier
/// stops it. Tasks run on the calling thread, with a helper thread for each further stream if a step can block.
class executor {
public:
    executor() = default;
    executor(const executor&) = delete;
    executor& operator=(const executor&) = delete;
    ~executor();

    /// Returns when no task is left, and throws the first error, if any. `terminate` is polled before every step.
    /// `timings`, if given, has an entry for each of the plan's tasks.
    void submit(bound_plan& bound, const std::atomic<bool>& terminate, std::vector<task_timing>* timings);

private:
    struct run;
    struct step_result {
        std::exception_ptr status = nullptr;
        bool continues = true;
    };

    step_result execute(run& current, size_t stream, const step& next) noexcept;
    void run_task(run& current, schedule::position from);
    /// Runs the first ready task with the lock released.
    void run_ready_task(std::unique_lock<std::mutex>& lock);
    void help();

    std::mutex mutex_;
    std::condition_variable changed_;
    run* current_ = nullptr;
    std::deque<schedule::position> ready_;
    size_t running_ = 0;
    bool helpers_wanted_ = false;
    bool closing_ = false;
    std::vector<std::thread> helpers_;
};

} // namespace clgraft::core
