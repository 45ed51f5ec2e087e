#pragma once

#include "runtime/network.hpp"
#include "runtime/segment_tree.hpp"

namespace clgraft::core {

/// Takes one network through its program's segments and loops. Each segment has a network of its own, on the owner's
/// queues and working buffers. The host waits only where it reads what a segment has worked out.
class segment_runner {
public:
    explicit segment_runner(network& owner) : owner_(owner), tree_(*owner.compiled().segments()) {}

    /// Runs all but the last segment, whose network it returns ready to run. A rehearsal gives a test for going on, and
    /// then `visits` has the inputs.
    network& run_to_last(std::function<bool()> rehearsal_goes_on = {});
    /// Runs that network, and puts what all the segments have reported in the event and in `entries`.
    std::shared_ptr<event> run_last(network& last, std::optional<std::vector<check_entry>>& entries);

    /// The plans that the latest run has met, each once.
    const std::vector<network::visit>& visits() const { return visits_; }
    void forget_visits() { visits_.clear(); }
    /// No segment keeps this memory's buffer.
    void let_go(const std::shared_ptr<memory>& kept);

private:
    using memory_list = network::memory_list;

    /// These two return the last segment's network if they come to it, and otherwise null.
    network* run(const std::vector<segment_tree::step>& steps);
    network* run(segment_tree::stage& first);
    void run_loop(const segment_tree::step& loop);
    network& prepare(const segment& part, const std::shared_ptr<program>& compiled);
    std::shared_ptr<event> execute(network& part);
    void hand_on(const segment& part, network& ran);
    std::shared_ptr<memory> tensor(const port& source) const;
    memory_list inputs_of(size_t node) const;

    network& owner_;
    segment_tree& tree_;
    std::map<const program*, std::unique_ptr<network>> networks_;
    /// During a run: what has been handed on. An absent tensor is null.
    std::map<port, std::shared_ptr<memory>> tensors_;
    /// The end of the segment that was last started.
    std::shared_ptr<driver::event> latest_;
    std::function<bool()> rehearsal_goes_on_;
    std::vector<network::visit> visits_;
    std::set<const plan*> visited_;
    std::vector<task_timing> timings_;
    std::vector<check_entry> entries_;
};

} // namespace clgraft::core
