#pragma once

#include "runtime/bound_task.hpp"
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
    driver::stream& queue(size_t stream) const { return *queues_[stream]; }
    /// Some step can block the host while another stream has work to submit.
    bool needs_threads() const { return needs_threads_; }

    /// A memory for this output that nobody else holds. It allocates only if the earlier ones are all held.
    std::shared_ptr<memory> free_output(size_t index, const std::shared_ptr<engine>& owner);
    /// Points the tasks at these inputs and outputs. Only what has changed costs anything.
    void attach(const std::vector<std::shared_ptr<memory>>& inputs,
                const std::vector<std::shared_ptr<memory>>& outputs);
    /// Lets go of an input or output. The next `attach` fills its place.
    void detach(const memory& attached);
    void set_parameter(const std::string& node, const std::string& name, const std::string& bytes);
    void run(size_t task, task_timing* timing) { tasks_[task].run(buffers_, timing); }
    /// For a checked run, which binds each task to buffers of its own in place of `attach`.
    bound_task& task_at(size_t index) { return tasks_[index]; }
    /// Returns whether this is the first time.
    bool note_run() { return !std::exchange(has_run_, true); }

private:
    std::shared_ptr<const core::plan> plan_;
    std::vector<driver::stream*> queues_;
    buffer_table buffers_;
    std::vector<bound_task> tasks_;
    /// For each input and output, the tasks that use it.
    std::map<value_id, std::vector<size_t>> users_;
    /// The tasks whose buffer arguments are not up to date.
    std::vector<size_t> stale_;
    std::vector<std::vector<std::shared_ptr<memory>>> output_pools_;
    bool needs_threads_ = false;
    bool has_run_ = false;
};

} // namespace clgraft::core
