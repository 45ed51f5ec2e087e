#pragma once

#include "runtime/carried_state.hpp"
#include "runtime/executor.hpp"
#include "runtime/program.hpp"
#include "runtime/run_end.hpp"

namespace clgraft::core {

/// Runs a program, for one thread at a time. The clgraft_network functions give each method's contract.
class network {
public:
    using memory_list = std::vector<std::shared_ptr<memory>>;
    using event_list = std::vector<std::shared_ptr<event>>;
    /// Compares stored winners with their nodes' defaults on a run's inputs, and tells the program the outcome.
    using winner_check = void (*)(program&, const std::vector<presumed_winner>&, const memory_list& inputs,
                                  const parameter_values&, const std::atomic<bool>& terminate);

    network(std::shared_ptr<program> compiled, const network_config& config, winner_check confirm);
    network(const network&) = delete;
    network& operator=(const network&) = delete;
    ~network();

    void set_input(const std::string& name, std::shared_ptr<memory> input);
    void set_output(const std::string& name, std::shared_ptr<memory> output);
    void set_parameter(const std::string& node, const std::string& name, const number& value);
    /// The plan for the inputs that are set. One with no named dimensions need not be. Where the plan depends on an
    /// input's values, the host waits for them. It has the presumed winners, which a run may yet reject.
    const plan& prepare();
    const layout& output_layout(const std::string& name);
    /// That of the prepared plan, with the parameters as they are now.
    graph standalone_graph();
    program& compiled() const { return *program_; }
    std::shared_ptr<event> execute(const std::vector<std::shared_ptr<event>>& wait_for);
    std::shared_ptr<memory> output(const std::string& name) const;
    const std::vector<check_entry>& check_entries() const;
    /// All the inputs, once the host may read them.
    const memory_list& ready_inputs(const event_list& wait_for = {}) const;
    const parameter_values& parameters() const { return parameters_; }
    /// A network with the same inputs and parameters, for another form of the model. It carries nothing.
    std::unique_ptr<network> sibling(checked_topology form, const program_options& options, bool profiling) const;
    /// A network with profiling, each of whose runs does the work of this one's next, on copies of the carried tensors.
    std::unique_ptr<network> profiled_twin(const program_options& options) const;
    /// What is done with it may change the inputs' shapes.
    carried_state& carried();
    const carried_state& carried() const { return carried_; }
    void cancel() { terminate_ = true; }

private:
    struct prepared_plan : bound_plan {
        using bound_plan::bound_plan;
        /// The same object as `shared_plan()`.
        const tuned_plan* tuned = nullptr;
        /// For each carried tensor, whether its output may be its input's buffer.
        std::vector<bool> carries_in_place;
    };

    struct run_in_flight {
        std::shared_ptr<driver::event> done;
        std::shared_ptr<bound_plan> bound;
        std::shared_ptr<const void> working_buffers;
        buffer_table buffers = {};
        /// Null if the run leaves the host nothing to do.
        std::shared_ptr<run_end> end = {};
    };

    memory& required_input(size_t index) const;
    std::unique_ptr<network> with_same_inputs(std::shared_ptr<program> compiled, bool profiling) const;
    /// Refuses one that is carried.
    size_t own_output(const std::string& name) const;
    /// Waits until the host may read the inputs.
    void await_inputs(const event_list& wait_for) const;
    /// Sets current_. Returns its presumed winners.
    std::vector<presumed_winner> select_plan(const event_list& wait_for, winner_policy policy);
    /// Sets current_ to a plan whose winners have all been compared on the scalars that are set.
    void prepare_run(const event_list& wait_for);
    memory_list choose_outputs();
    /// What the tasks write. An output that is also an input goes to another memory first, unless the plan updates it
    /// in place.
    memory_list choose_targets(const memory_list& outputs);
    void check_memories(const memory_list& outputs) const;
    /// Returns whether the run has no earlier work to follow.
    bool order_after(const std::vector<std::shared_ptr<event>>& wait_for, const memory_list& outputs);
    /// Returns the event that the caller waits on.
    std::shared_ptr<driver::event> note_run(const std::shared_ptr<driver::event>& done, const memory_list& outputs,
                                            std::shared_ptr<fault_records> records);
    /// Lets go of what the oldest run held.
    void retire_oldest_run();
    void retire_ended_runs();
    void let_go(std::shared_ptr<memory>& kept);

    std::shared_ptr<program> program_;
    winner_check confirm_;
    bool profiling_;
    bool on_caller_queue_;
    bool keeps_carried_lengths_ = false;
    uint64_t sequence_;
    network_resources resources_;
    memory_list inputs_;
    carried_state carried_;
    memory_list caller_outputs_;
    memory_list latest_outputs_;
    std::optional<std::vector<check_entry>> latest_entries_;
    parameter_values parameters_;
    recent<prepared_plan> bound_plans_;
    /// Null when the input shapes have changed.
    std::shared_ptr<prepared_plan> current_;
    /// current_ may run, whatever values the inputs hold.
    bool is_settled_ = false;
    std::deque<run_in_flight> in_flight_;
    std::atomic<bool> terminate_ = false;
    executor executor_;
};

} // namespace clgraft::core
