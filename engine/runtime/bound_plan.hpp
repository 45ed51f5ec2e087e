#pragma once

#include "runtime/faults.hpp"
#include "runtime/memory.hpp"
#include "runtime/network_resources.hpp"
#include "runtime/recent.hpp"

namespace clgraft::core {

/// A plan with the buffers and kernel objects of one network, at one set of input shapes at a time.
class bound_plan {
public:
    bound_plan(std::shared_ptr<const core::plan> planned, network_resources& resources);
    bound_plan(const bound_plan&) = delete;
    bound_plan& operator=(const bound_plan&) = delete;
    ~bound_plan();

    /// With the numbers for the current shapes.
    const core::plan& plan() const { return *plan_; }
    /// As the program made it.
    const std::shared_ptr<const core::plan>& shared_plan() const { return original_; }
    /// Comes before the first run, and whenever the shapes may have changed. They are from `plan::with_listed`, and the
    /// plan must serve them. After an error, call it again before a run.
    void fit(const input_shapes& shapes);
    /// What a run must keep alive, since `fit` may let go of it.
    std::shared_ptr<const void> working_buffers() const { return held_; }
    driver::stream& queue(size_t stream) const { return *queues_[stream]; }
    /// Some step can block the host while another stream has work to submit.
    bool needs_threads() const { return needs_threads_; }

    bool has_output(size_t index) const { return !state_->output_pools[index].empty(); }
    /// A memory for this output that nobody else holds. It allocates only if the earlier ones are all held.
    std::shared_ptr<memory> free_output(size_t index, const std::shared_ptr<engine>& owner);
    /// Points the tasks at these inputs and outputs, and at fault records that nobody else holds. Returns those, or
    /// null if no task has one. Only what has changed costs anything.
    std::shared_ptr<fault_records> attach(const std::vector<std::shared_ptr<memory>>& inputs,
                                          const std::vector<std::shared_ptr<memory>>& outputs);
    /// Lets go of an input or output. The next `attach` fills its place.
    void detach(const memory& attached);
    void set_parameter(const std::string& node, const std::string& name, const std::string& bytes);
    /// Comes between `attach` and each run. If nothing else is using the outputs, the host fills those that it
    /// can reach, which costs far less than a command.
    void fill_outputs(bool are_idle);
    void run(size_t task, task_timing* timing) { tasks_[task].run(buffers_, timing, is_filled_[task]); }
    /// For a checked run, which binds each task to buffers of its own in place of `attach`.
    bound_task& task_at(size_t index) { return tasks_[index]; }
    bool has_run() const { return has_run_; }
    /// Returns whether this is the first time.
    bool note_run() { return !std::exchange(has_run_, true); }

private:
    using table_buffers = std::vector<std::pair<value_id, std::shared_ptr<driver::buffer>>>;

    /// What serves one set of shapes alone.
    struct shape_state {
        input_shapes inputs;
        /// These shapes have come back after others, so the rest is kept for the next time.
        bool recurs = false;
        std::optional<table_buffers> tables = {};
        std::vector<std::vector<std::shared_ptr<memory>>> output_pools = {};
    };

    std::shared_ptr<fault_records> free_records();
    std::shared_ptr<shape_state> state_for(const input_shapes& inputs);
    void resize(const input_shapes& shapes, shape_state& state);
    void grow_buffers();
    void point(value_id id, const std::shared_ptr<driver::buffer>& target);
    void bind_stale_tasks(const std::function<bool(size_t task)>& is_ready);

    std::shared_ptr<const core::plan> original_;
    /// Null for a plan that cannot be resized.
    std::unique_ptr<core::plan> resized_;
    /// What `resized_` and the tasks were last given. Empty at first, and after an error.
    size_values applied_;
    const core::plan* plan_;
    network_resources& resources_;
    recent<shape_state> states_;
    /// Null until `fit` has succeeded.
    std::shared_ptr<shape_state> state_;
    /// One for each of the schedule's buffers.
    buffer_table shared_;
    std::shared_ptr<const buffer_table> held_;
    std::vector<driver::stream*> queues_;
    buffer_table buffers_;
    std::vector<bound_task> tasks_;
    /// For each input, output, table and fault record, the tasks that use it.
    std::map<value_id, std::vector<size_t>> users_;
    /// The tasks whose buffer arguments are not up to date.
    std::vector<size_t> stale_;
    /// Each run in flight has its own.
    std::vector<std::shared_ptr<fault_records>> record_pool_;
    /// The tasks whose fills are all of outputs of the graph.
    std::vector<size_t> output_fillers_;
    /// By task, for the current run.
    std::vector<bool> is_filled_;
    bool is_resized_ = false;
    bool has_faults_ = false;
    bool needs_threads_ = false;
    bool has_run_ = false;
};

} // namespace clgraft::core
