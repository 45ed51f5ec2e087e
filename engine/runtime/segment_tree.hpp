#pragma once

#include "passes/segments.hpp"
#include "runtime/memory.hpp"
#include "runtime/program.hpp"
#include <deque>

namespace clgraft::core {

/// A program's segments, and a program for each. It starts with those that can be foreseen. A segment is cut when
/// planning it shows the need, and stays cut. Thread-safe.
class segment_tree {
public:
    struct stage;

    /// A stage or a loop. Stages last as long as the tree.
    struct step {
        stage* part = nullptr;
        /// For a loop, in place of `part`: its two marks, by their indices among the nodes, and what lies between.
        size_t begin = 0;
        size_t end = 0;
        std::vector<step> body = {};
    };

    /// What to run for a stage: a program, or two other stages.
    struct choice {
        std::shared_ptr<program> compiled = {};
        stage* head = nullptr;
        stage* tail = nullptr;
    };

    struct stage {
        const segment described;
        /// The tree's mutex guards these. There is a program for each list of the inputs' types, ranks and orders.
        choice halves = {};
        std::vector<std::pair<std::vector<std::optional<layout>>, std::shared_ptr<program>>> programs = {};
    };

    explicit segment_tree(const program& whole);

    /// The last is a stage that gives the graph's outputs.
    const std::vector<step>& steps() const { return steps_; }
    /// `handed` gives the tensors of earlier segments, and null for an absent one.
    choice choose(stage& part, const std::function<const memory*(const port&)>& handed);
    /// `needed` is from planning one of the stage's programs.
    void cut(stage& part, const cut_needed& needed);

private:
    std::vector<step> steps_from(size_t& place);

    const program& whole_;
    segmenter segmenter_;
    std::mutex mutex_;
    std::deque<stage> stages_;
    std::vector<step> steps_;
};

} // namespace clgraft::core
