#pragma once

#include "runtime/carried_state.hpp"
#include "runtime/executor.hpp"
#include "runtime/program.hpp"
#include "runtime/run_end.hpp"
#include "runtime/staging.hpp"

namespace clgraft::core {

class segment_runner;

/// Runs a program, for one thread at a time. The clgraft_network functions give each method's contract.
class network {
public:
    using memory_list = std::vector<std::shared_ptr<memory>>;
    using event_list = std::vector<std::shared_ptr<event>>;
    /// Compares stored winners with their nodes' defaults on a run's inputs, and tells the program the outcome.
    using winner_check = void (*)(program&, const std::vector<presumed_winner>&, const memory_list& inputs,
                                  const parameter_values&, const std::atomic<bool>& terminate);

    /// A plan that a run uses: the whole program's, or a segment's.
    struct visit {
        std::shared_ptr<program> compiled;
        std::shared_ptr<const bound_plan> bound;
        memory_list inputs;
    };

    network(std::shared_ptr<program> compiled, const network_config& config, winner_check confirm);
    /// For one of the owner's segments.
    network(std::shared_ptr<program> compiled, network& owner);
    network(const network&) = delete;
    network& operator=(const network&) = delete;
    ~network();

    void set_input(const std::string& name, std::shared_ptr<memory> input);
    void set_output(const std::string& name, std::shared_ptr<memory> output);
    void set_parameter(const std::string& node, const std::string& name, const number& value);
    /// Makes the plan for the inputs that are set, unless the program has segments. One with no named dimensions need
    /// not be set. Where the plan depends on an input's values, the host waits for them. It has the presumed winners,
    /// which a run may yet reject.
    void prepare();
    /// That plan. With segments: those of the latest run, or of a new one that stops before the last.
    std::vector<const plan*> plans();
    /// For a program with segments: the programs of a new run, each with the inputs that it first gets.
    /// A loop is cancelled once `goes_on` is false.
    std::vector<visit> rehearse(const std::function<bool()>& goes_on);
    /// It has no shape if the program has segments.
    layout output_layout(const std::string& name);
    /// That of the prepared plan, with the parameters as they are now.
    graph standalone_graph();
    program& compiled() const { return *program_; }
    std::shared_ptr<event> execute(const std::vector<std::shared_ptr<event>>& wait_for);
    std::shared_ptr<memory> output(const std::string& name) const;
    /// Whether the latest run has left it out, with the branch that it is in.
    bool lacks_output(const std::string& name) const { return absent_outputs_.contains(own_output(name)); }
    const std::vector<check_entry>& check_entries() const;
    /// All the inputs, once the host may read them.
    const memory_list& ready_inputs(const event_list& wait_for = {}) const;
    const parameter_values& parameters() const { return parameters_; }
    /// From another network of the program.
    void set_parameters(const parameter_values& parameters);
    /// A network with the same inputs and parameters, for another form of the model. It carries nothing.
    std::unique_ptr<network> sibling(checked_topology form, const program_options& options, bool profiling) const;
    /// A network with profiling, each of whose runs does the work of this one's next, on copies of the carried tensors.
    std::unique_ptr<network> profiled_twin(const program_options& options) const;
    /// What is done with it may change the inputs' shapes.
    carried_state& carried();
    const carried_state& carried() const { return carried_; }
    void cancel() { terminate_ = true; }

private:
    friend class segment_runner;

    struct prepared_plan : bound_plan {
        using bound_plan::bound_plan;
        /// The same object as `shared_plan()`.
        const tuned_plan* tuned = nullptr;
        /// A checked program shares nothing.
        sharing_table shares;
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
    /// Calls `select`, unless the program has segments. Returns false if it has, or turns out to need them.
    bool plans_whole(const std::function<void()>& select);
    /// Checks and awaits the inputs.
    segment_runner& start_segments(const event_list& wait_for);
    std::shared_ptr<event> run_segments(const event_list& wait_for);
    /// For a segment's network.
    void take_inputs(memory_list inputs);
    /// Follows `prepare_run`.
    std::shared_ptr<event> run_prepared(const event_list& wait_for);
    memory_list choose_outputs();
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
    /// Null for a segment's network, which uses its owner's.
    std::unique_ptr<network_resources> own_resources_;
    network_resources& resources_;
    memory_list inputs_;
    carried_state carried_;
    memory_list caller_outputs_;
    staging staging_;
    memory_list latest_outputs_;
    std::set<size_t> absent_outputs_;
    std::optional<std::vector<check_entry>> latest_entries_;
    parameter_values parameters_;
    recent<prepared_plan> bound_plans_;
    /// Null when the input shapes have changed.
    std::shared_ptr<prepared_plan> current_;
    /// current_ may run, as long as the inputs whose values it depends on have those.
    bool is_settled_ = false;
    std::deque<run_in_flight> in_flight_;
    std::atomic<bool> own_terminate_ = false;
    std::atomic<bool>& terminate_;
    executor executor_;
    std::unique_ptr<segment_runner> segments_;
};

} // namespace clgraft::core
