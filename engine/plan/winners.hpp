// How stored results find their nodes.
#pragma once

#include "plan/node_key.hpp"
#include "plan/node_scalars.hpp"
#include "plan/plan.hpp"
#include "plan/tuning_file.hpp"

namespace clgraft::core {

/// What these choices of one node came to.
selection selection_of(std::span<const choice> choices);

/// A node of a plan, and the stored results for it, whatever their scalars.
struct node_results {
    std::string node;
    /// From node_key.
    std::string key;
    node_scalars scalars;
    /// By their own keys. Those of whose choices the user has made one are left out.
    std::map<std::string, const tuning_entry*> entries = {};
    /// The one that the plan was made with, or null.
    const tuning_entry* picked = nullptr;
};

/// An entry that does not record its scalars, and has not yet been compared with the default on those of a run.
struct presumed_winner {
    std::string node;
    const tuning_entry* entry = nullptr;
    /// From node_scalars::key_at.
    std::string key;
};

/// Which winners a plan may have.
enum class winner_policy {
    /// Those that have been compared with the default on the run's scalars. Only such a plan may run.
    compared,
    /// Presumed winners too.
    presumed,
    /// Compared ones, of nodes whose scalars cannot change: for a plan that is handed out as a topology.
    fixed,
};

/// A program's stored results, and what it has learnt of those that do not record their scalars. Thread-safe.
class winner_table {
public:
    /// `results` may be null. Without `may_compare`, no winner is presumed.
    winner_table(std::shared_ptr<const tuning_results> results, bool may_compare)
        : results_(std::move(results)), may_compare_(may_compare) {}

    const tuning_results* results() const { return results_.get(); }
    /// The entry for these scalars, or null for the default.
    const tuning_entry* pick(const node_results& found, const run_scalars& run, winner_policy policy) const;
    /// The presumed winners among what was picked.
    std::vector<presumed_winner> presumed(const std::vector<node_results>& nodes, const run_scalars& run) const;
    /// `matches` is unset if the run's inputs could not tell.
    void note(const presumed_winner& tried, std::optional<bool> matches);

private:
    struct comparisons {
        size_t count = 0;
        /// By the key at their scalars.
        std::map<std::string, bool> matches;
    };

    std::shared_ptr<const tuning_results> results_;
    bool may_compare_;
    mutable std::mutex mutex_;
    mutable std::map<const tuning_entry*, comparisons> compared_;
};

struct tuned_plan : plan {
    /// The nodes whose entry depends on their scalars.
    std::vector<node_results> conditional = {};

    /// Whether a plan made now would have the same entries.
    bool has_winners_for(const winner_table& winners, const run_scalars& run, winner_policy policy) const;
};

/// As make_plan, with the results' choices. A node gets all of its entry or none: one that does not fit or does not
/// build is passed over, and so is one of whose choices the user has made.
tuned_plan make_tuned_plan(const plan_recipe& recipe, const input_shapes& shapes, const input_reader& read_input,
                           source_library& sources, const winner_table& winners, const run_scalars& run,
                           winner_policy policy);

} // namespace clgraft::core
