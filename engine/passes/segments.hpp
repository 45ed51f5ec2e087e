// Cuts a topology where the host needs a computed value. Each segment is an ordinary topology.
#pragma once

#include "passes/validate.hpp"

namespace clgraft::core {

/// Some neighbours in the order of a run, with no loop's mark among them. A constant node has no place in that order:
/// each segment has those that it needs.
struct segment {
    size_t first = 0;
    size_t end = 0;
    /// It gives the graph's outputs.
    bool is_last = false;
    /// Outputs of constant nodes that are handed on after all: by earlier segments, and by this one.
    std::set<port> given = {};
    std::set<port> wanted = {};

    // The rest follows from the above.
    std::vector<size_t> nodes = {};
    /// What it is handed beside the graph's inputs, and what it hands on.
    std::vector<port> inputs = {};
    std::vector<port> outputs = {};
};

class segmenter {
public:
    /// `whole` must outlive it. Refuses a loop that is not well formed.
    explicit segmenter(const checked_topology& whole);

    const checked_topology& whole() const { return whole_; }
    /// The nodes that are neither constant nor inputs. A loop's body lies between its two marks. Nodes come as soon as
    /// the sizes that they need have been decided, so that one wait serves many.
    const std::vector<size_t>& order() const { return order_; }

    /// From `first` up to the next cut that can be foreseen, the next mark of a loop, or the end.
    segment starting_at(size_t first) const;
    /// `needed` is from lowering the segment's topology. Throws its problem if no cut helps.
    std::pair<segment, segment> cut(const segment& part, const cut_needed& needed) const;
    /// Its inputs are the graph's, and then those of the segment's that are present. They may have any sizes.
    checked_topology topology_of(const segment& part, const std::vector<std::optional<layout>>& inputs) const;

private:
    void order_nodes();
    segment completed(segment part) const;

    const checked_topology& whole_;
    std::vector<bool> is_constant_;
    /// For each node, the most decisions on sizes that it follows in a row.
    std::vector<size_t> levels_;
    std::vector<size_t> order_;
    /// For each output that is read, the last place at which it is.
    std::map<port, size_t> last_use_;
};

bool has_loop(const checked_topology& topology);

} // namespace clgraft::core
