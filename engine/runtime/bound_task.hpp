#pragma once

#include "plan/plan.hpp"
#include "runtime/event.hpp"

namespace clgraft::core {

/// For each value of a plan, its buffer.
using buffer_table = std::vector<std::shared_ptr<driver::buffer>>;

/// A task with its own kernel object or operator state, for one queue.
class bound_task {
public:
    bound_task(const task& planned, const plan& owner, const std::vector<device_slot*>& devices, driver::stream& queue);

    /// Sets the kernel's buffer arguments. Call it before the first run, and when one of the task's buffers has
    /// changed.
    void bind(const buffer_table& buffers);
    /// Takes up the new numbers after the task has been resized.
    void resize(const resizing::launch& changed);
    void set_parameter(const std::string& node, const std::string& name, const std::string& bytes);
    /// A kernel is only enqueued, but one with a guessed output is first checked if its scalars are new. With
    /// `timing`, sets its events.
    void run(const buffer_table& buffers, task_timing* timing, bool is_filled = false) {
        if (checks_) confirm_guess(buffers);
        start(buffers, timing, has_fills_ && !is_filled);
    }
    /// For a caller who has set the outputs' contents.
    void run_without_fills(const buffer_table& buffers) { start(buffers, nullptr, false); }
    driver::stream& queue() const { return *queue_; }

private:
    /// By position among the arguments: the bytes of a named scalar, or of an input that may hold settings.
    using scalar_table = std::map<size_t, std::string>;

    struct check_state {
        driver::device* device = nullptr;
        /// The positions of those inputs, and their sizes.
        std::map<size_t, size_t> small_inputs = {};
        scalar_table scalars = {};
        /// Those with which the guess has been seen to fit.
        std::set<scalar_table> confirmed = {};
    };

    /// Sets an argument that is no tensor as the task has it.
    void set_planned(size_t position);
    void confirm_guess(const buffer_table& buffers);
    void start(const buffer_table& buffers, task_timing* timing, bool with_fills);
    void submit(const buffer_table& buffers, task_timing* timing, bool with_fills);
    void run_on_host(const buffer_table& buffers);

    const task* task_;
    driver::stream* queue_;
    /// Null for a kernel that has no work-items.
    std::unique_ptr<driver::kernel> kernel_;
    /// Copies of what a plain launch needs of the task, so that a long run reads one compact array.
    driver::launch_size size_;
    bool has_fills_;
    launch_observer* observer_;
    /// Null for a task without a guess.
    std::unique_ptr<check_state> checks_;
    /// The vectors and structs of which the caller has set a member.
    scalar_table changed_values_;
    std::unique_ptr<operator_caller> operator_;
    /// For a transfer: a queue of the device that it reads from, and its output.
    std::shared_ptr<driver::stream> source_queue_;
    const planned_value* copied_ = nullptr;
};

} // namespace clgraft::core
