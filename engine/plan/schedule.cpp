#include "plan/schedule.hpp"

#include "plan/placement.hpp"

#include <fmt/format.h>

#include <optional>

namespace clgraft::core {

std::string to_string(const step& printed) {
    struct printer {
        std::string operator()(barrier_step item) const { return fmt::format("Barrier {}", item.barrier); }
        std::string operator()(wait_step item) const { return fmt::format("WaitOnEP {}", item.notification); }
        std::string operator()(launch_step item) const { return fmt::format("LaunchKernel {}", item.task); }
        std::string operator()(activate_step item) const {
            return fmt::format("ActivateNotification {}", item.notification);
        }
        std::string operator()(trigger_step item) const { return fmt::format("TriggerDownstream {}", item.trigger); }
    };
    return std::visit(printer{}, printed);
}

schedule make_schedule(const schedule_input& input) {
    const placement placed = assign_streams(input);
    schedule result;
    for (const size_t device : placed.stream_devices) result.streams.push_back({device, {}});

    std::vector<bool> awaited(placed.tasks.size());
    for (const placed_task& task : placed.tasks) {
        for (const size_t producer : task.waits) awaited[producer] = true;
    }
    // A task that others wait for has one notification, and a trigger point of the same number.
    std::vector<size_t> notification_of(placed.tasks.size());
    const auto emit = [&](size_t index) {
        const placed_task& task = placed.tasks[index];
        std::vector<step>& steps = result.streams[task.stream].steps;
        for (const size_t producer : task.waits) {
            result.triggers[notification_of[producer]].push_back({task.stream, steps.size()});
            steps.emplace_back(barrier_step{result.barrier_count++});
        }
        for (const size_t producer : task.waits) steps.emplace_back(wait_step{notification_of[producer]});
        if (index < input.tasks.size()) steps.emplace_back(launch_step{index});
        if (!awaited[index]) return;
        notification_of[index] = result.triggers.size();
        result.triggers.emplace_back();
        result.notification_streams.push_back(task.stream);
        steps.emplace_back(activate_step{notification_of[index]});
        steps.emplace_back(trigger_step{notification_of[index]});
    };
    emit(placed.start());
    for (size_t index = 0; index < input.tasks.size(); ++index) emit(index);
    emit(placed.end());

    assign_buffers(input, placed, result);
    return result;
}

} // namespace clgraft::core
