#pragma once

#include "runtime/faults.hpp"
#include "runtime/memory.hpp"

namespace clgraft::core {

/// What a network's plans share. Its runs follow one another, so they can use the same queues and buffers.
class network_resources {
public:
    network_resources(std::vector<device_slot*> devices, void* native_queue, bool profiling);

    const std::vector<device_slot*>& devices() const { return devices_; }
    /// The queue on which every run starts and ends.
    driver::stream& main_queue() const { return *queues_.front().front(); }
    /// One for each of the schedule's streams.
    std::vector<driver::stream*> queues_for(const schedule& order);
    /// One for each of the schedule's buffers. They may be larger.
    buffer_table buffers_for(const schedule& order);
    /// Waits for every queue, whatever has failed.
    void drain() noexcept;

private:
    std::vector<device_slot*> devices_;
    bool profiling_;
    /// Both by device.
    std::vector<std::vector<std::shared_ptr<driver::stream>>> queues_;
    std::vector<std::vector<std::weak_ptr<driver::buffer>>> buffers_;
};

/// A plan with the buffers and kernel objects of one network.
class bound_plan {
public:
    bound_plan(std::shared_ptr<const core::plan> planned, network_resources& resources,
               const std::shared_ptr<engine>& owner, const std::vector<std::shared_ptr<memory>>& caller_outputs);
    bound_plan(const bound_plan&) = delete;
    bound_plan& operator=(const bound_plan&) = delete;
    ~bound_plan();

    const core::plan& plan() const { return *plan_; }
    const std::shared_ptr<const core::plan>& shared_plan() const { return plan_; }
    driver::stream& queue(size_t stream) const { return *queues_[stream]; }
    /// Some step can block the host while another stream has work to submit.
    bool needs_threads() const { return needs_threads_; }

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
    /// Returns whether this is the first time.
    bool note_run() { return !std::exchange(has_run_, true); }

private:
    std::shared_ptr<fault_records> free_records();

    std::shared_ptr<const core::plan> plan_;
    std::vector<device_slot*> devices_;
    std::vector<driver::stream*> queues_;
    buffer_table buffers_;
    std::vector<bound_task> tasks_;
    /// For each input, output and fault record, the tasks that use it.
    std::map<value_id, std::vector<size_t>> users_;
    /// The tasks whose buffer arguments are not up to date.
    std::vector<size_t> stale_;
    std::vector<std::vector<std::shared_ptr<memory>>> output_pools_;
    /// Each run in flight has its own.
    std::vector<std::shared_ptr<fault_records>> record_pool_;
    /// The tasks whose fills are all of outputs of the graph.
    std::vector<size_t> output_fillers_;
    /// By task, for the current run.
    std::vector<bool> is_filled_;
    bool has_faults_ = false;
    bool needs_threads_ = false;
    bool has_run_ = false;
};

} // namespace clgraft::core
