#include "runtime/executor.hpp"

#include "ir/errors.hpp"

namespace clgraft::core {
namespace {

void poll(const std::atomic<bool>& terminate) {
    if (terminate.load(std::memory_order_relaxed)) fail(status::cancelled, "the run was cancelled");
}

} // namespace

/// Counters and notifications belong to a run, not to the plan.
struct executor::run {
    using event_list = std::vector<std::shared_ptr<driver::event>>;

    bound_plan& bound;
    const schedule& order;
    const std::atomic<bool>& terminate;
    std::vector<task_timing>* timings;
    std::vector<std::atomic<int>> arrivals = std::vector<std::atomic<int>>(order.barrier_count);
    event_list notifications = event_list(order.notification_streams.size());
    std::atomic<bool> failed = false;
    /// Written by the task that set `failed`.
    std::exception_ptr first_error = nullptr;
};

executor::~executor() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    for (std::thread& helper : helpers_) helper.join();
}

executor::step_result executor::execute(run& current, size_t stream, const step& next) noexcept {
    try {
        poll(current.terminate);
        if (const auto* launch = std::get_if<launch_step>(&next)) {
            task_timing* timing = current.timings != nullptr ? &(*current.timings)[launch->task] : nullptr;
            if (timing != nullptr) timing->stream = stream;
            current.bound.run(launch->task, timing);
        } else if (const auto* barrier = std::get_if<barrier_step>(&next)) {
            return {nullptr, ++current.arrivals[barrier->barrier] == 2};
        } else if (const auto* wait = std::get_if<wait_step>(&next)) {
            driver::event& awaited = *current.notifications[wait->notification];
            const size_t producer = current.order.notification_streams[wait->notification];
            if (current.order.streams[producer].device == current.order.streams[stream].device) {
                current.bound.queue(stream).wait(awaited);
            } else {
                awaited.wait();
            }
        } else if (const auto* activate = std::get_if<activate_step>(&next)) {
            current.notifications[activate->notification] = current.bound.queue(stream).record(false);
        } else {
            const std::vector<schedule::position>& barriers =
                current.order.triggers[std::get<trigger_step>(next).trigger];
            const std::lock_guard lock(mutex_);
            ready_.insert(ready_.end(), barriers.begin(), barriers.end());
            if (helpers_wanted_) changed_.notify_all();
        }
        return {};
    } catch (...) {
        return {std::current_exception(), false};
    }
}

void executor::run_task(run& current, schedule::position from) {
    const std::vector<step>& steps = current.order.streams[from.stream].steps;
    for (size_t next = from.step; next < steps.size() && !current.failed.load(std::memory_order_relaxed); ++next) {
        const step_result result = execute(current, from.stream, steps[next]);
        if (result.status && !current.failed.exchange(true)) current.first_error = result.status;
        if (!result.continues) return;
    }
}

void executor::run_ready_task(std::unique_lock<std::mutex>& lock) {
    const schedule::position from = ready_.front();
    ready_.pop_front();
    ++running_;
    run& current = *current_;
    lock.unlock();
    run_task(current, from);
    lock.lock();
    if (--running_ == 0 && helpers_wanted_) changed_.notify_all();
}

void executor::help() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [&] { return closing_ || (helpers_wanted_ && !ready_.empty()); });
        if (closing_) return;
        run_ready_task(lock);
    }
}

void executor::submit(bound_plan& bound, const std::atomic<bool>& terminate, std::vector<task_timing>* timings) {
    run current{bound, bound.plan().schedule, terminate, timings};
    const size_t streams = current.order.streams.size();
    std::unique_lock lock(mutex_);
    while (bound.needs_threads() && helpers_.size() + 1 < streams) helpers_.emplace_back(&executor::help, this);
    current_ = &current;
    helpers_wanted_ = bound.needs_threads();
    for (size_t stream = 0; stream < streams; ++stream) ready_.push_back({stream, 0});
    if (helpers_wanted_) changed_.notify_all();
    while (!ready_.empty()) {
        run_ready_task(lock);
        changed_.wait(lock, [&] { return !ready_.empty() || running_ == 0; });
    }
    current_ = nullptr;
    if (current.first_error) std::rethrow_exception(current.first_error);
    // A cancel during the last step counts too.
    poll(terminate);
}

} // namespace clgraft::core
