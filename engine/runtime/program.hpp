#pragma once

#include "passes/carry.hpp"
#include "passes/grafts.hpp"
#include "plan/winners.hpp"
#include "runtime/constants.hpp"
#include "runtime/recent.hpp"

namespace clgraft::core {

class segment_tree;

/// A checked topology on an engine, and its latest plans. Thread-safe.
class program : public std::enable_shared_from_this<program> {
public:
    /// Reads every kernel's files. If there can be only one plan, also makes it.
    program(std::shared_ptr<engine> owner, checked_topology topology, const program_options& options,
            std::vector<graft> grafts = {});
    /// Another form of the same model. The two share their files and their constants. `options.carried` is not read.
    program(const program& other, checked_topology topology, const program_options& options,
            std::vector<carried_tensor> carried = {});

    ~program();

    struct proof_state {
        /// Held during a proof, so that no other thread's run gets ahead of it.
        std::mutex mutex;
        std::atomic<bool> is_due = false;
        std::optional<error> failure;
        /// The inputs on which a proof showed too little, and how often one of them has come again.
        std::set<digest> tried;
        size_t repeats = 0;
        /// The nodes of the sites that no proof has reached, since they were in branches that were not taken.
        std::set<std::string> unreached;
        std::atomic<bool> has_unreached = false;
        bool has_run = false;
    };

    /// Null if it has no grafts.
    const grafted_topology* grafted() const { return grafted_.get(); }
    proof_state& proof() { return proof_; }

    const std::shared_ptr<engine>& owner() const { return owner_; }
    const checked_topology& topology() const { return recipe_.topology; }
    const std::vector<carried_tensor>& carried() const { return carried_; }
    bool is_checked() const { return recipe_.options.check; }
    /// The engine's own first.
    const std::vector<device_slot*>& devices() const { return devices_; }
    const node& input(size_t index) const { return topology().nodes[topology().inputs[index]]; }

    /// These throw on an unknown name, and list the known ones.
    size_t input_index(const std::string& name) const;
    size_t output_index(const std::string& name) const;
    argument_kind parameter_kind(const std::string& id, const std::string& name) const;

    const plan_recipe& recipe() const { return recipe_; }
    winner_table& winners() { return winners_; }
    /// A copy, with the files as they were when the program was made.
    source_library sources();

    /// Refuses layouts that disagree on a dimension.
    input_shapes shapes_of(std::vector<layout> inputs) const;
    /// The input's layout, unless it has named dimensions.
    std::optional<layout> fixed_layout(size_t index) const;
    std::shared_ptr<const tuned_plan> plan_for(const input_shapes& shapes, const input_reader& read_input,
                                               const run_scalars& run, winner_policy policy);
    graph standalone_graph(const plan& made);
    /// Null while one plan does the whole of a run.
    segment_tree* segments() const { return is_segmented_ ? segments_.get() : nullptr; }
    /// From now on it runs in segments.
    void use_segments();
    /// The nodes that have `run_number_parameter`, and its next value.
    const std::vector<std::string>& numbered_nodes() const { return numbered_nodes_; }
    uint64_t next_run_number() { return parts_->runs++; }
    /// For each of its devices, how a node names it.
    std::vector<std::string> device_specs() const;

private:
    struct plan_parts {
        /// Held while a plan is made. Threads whose plan exists never wait for it.
        std::mutex mutex;
        source_library sources;
        constant_store constants;
        std::atomic<uint64_t> runs = 0;
    };

    void prepare();

    std::shared_ptr<engine> owner_;
    std::unique_ptr<const grafted_topology> grafted_;
    proof_state proof_;
    plan_recipe recipe_;
    std::vector<carried_tensor> carried_;
    std::vector<device_slot*> devices_;
    /// As they were when the program was made. A checked program compares none: it runs nothing without guards.
    winner_table winners_;
    std::map<std::string, size_t> input_indices_;
    std::map<std::string, size_t> output_indices_;
    std::map<std::string, const node*> nodes_with_parameters_;

    std::vector<std::string> numbered_nodes_;

    std::shared_ptr<plan_parts> parts_;
    std::unique_ptr<segment_tree> segments_;
    std::atomic<bool> is_segmented_ = false;

    std::mutex plans_mutex_;
    recent<const tuned_plan> plans_;
};

} // namespace clgraft::core
