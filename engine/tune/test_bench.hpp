#pragma once

#include "tune/survey.hpp"

namespace clgraft::core {

/// Builds, runs and checks the ways to run one site. All of them use the same inputs and outputs.
class test_bench {
public:
    /// One way, ready to run.
    struct trial {
        core::plan plan;
        buffer_table buffers = {};
        std::vector<bound_task> tasks = {};
        /// Its source was changed so that it could share a program.
        bool is_renamed = false;
    };

    struct verdict {
        double milliseconds = 0;
        /// Empty if the outputs match the default's.
        std::string mismatch;
    };

    /// Builds and runs the site's default. A tolerance of zero selects each type's own.
    test_bench(const tuning_site& site, const plan_recipe& recipe, source_library& sources, double tolerance);

    const std::shared_ptr<trial>& default_trial() const { return default_; }
    /// Why a wrong way could match the default on these inputs; empty if there is no such reason.
    std::string why_blind() const;

    /// The choices that the node makes where these are preferred. Those of the program overrule them.
    std::vector<choice> resolve(const selection& preferred) const;
    /// Compiles these ways together, which is far quicker than one by one. What fails is left for `build` to report.
    void compile(const std::vector<selection>& ways);
    std::shared_ptr<trial> build(const selection& way);
    /// With the very source that later runs will have.
    std::shared_ptr<trial> build_unchanged(const selection& way);

    /// Runs once, on poisoned outputs.
    verdict check(trial& candidate) { return check(candidate, 0); }
    /// Also with another poison, which finds what a way left unwritten where the first was the right answer.
    std::string check_fully(trial& candidate);
    static double run(trial& candidate) { return timed_run(candidate.tasks, candidate.buffers); }

private:
    bool outputs_vary() const;
    /// Adds the node to `target`. Its outputs have the layouts of the default's.
    void lower_into(graph& target, const lowering_setup& setup, const selection& preferred) const;
    graph lower_all(const std::vector<selection>& ways, bool renamed);
    std::shared_ptr<trial> bind(plan made, bool renamed);
    std::shared_ptr<driver::buffer> allocate_guarded(size_t bytes) const;
    double run_poisoned(trial& candidate, size_t poison);
    std::vector<std::string> read_all(const buffer_table& buffers) const;
    verdict check(trial& candidate, size_t poison);

    const tuning_site& site_;
    source_library& sources_;
    double tolerance_;
    std::shared_ptr<driver::stream> queue_;
    /// Candidates are compiled apart from the engine's programs, so that they do not fill its caches.
    cache_services services_;
    kernel_cache candidates_;
    plan_recipe for_engine_;
    plan_recipe for_candidates_;
    constant_store constants_;
    bool renames_ = false;

    buffer_table inputs_;
    buffer_table outputs_;
    std::vector<layout> output_layouts_;
    std::shared_ptr<trial> default_;
    /// By poison: the default's outputs, guards included.
    std::array<std::vector<std::string>, 2> expected_;
    std::vector<std::string> inputs_afterwards_;
    /// For each output, the median magnitude of the default's values.
    std::vector<double> scales_;
};

} // namespace clgraft::core
