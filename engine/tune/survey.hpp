// One run of a whole program, to learn what is worth tuning and on which data.
#pragma once

#include "plan/tuning_file.hpp"
#include "runtime/memory.hpp"
#include "runtime/program.hpp"

namespace clgraft::core {

/// A node that can run in several ways, cut out of its graph. It stands for all that are equal to it.
struct tuning_site {
    const node* item = nullptr;
    std::vector<std::string> ids = {};
    /// Its device, key, kind and inputs.
    tuning_entry entry = {};
    /// The entry's key without the scalars.
    std::string node_key = {};
    /// If not, no winner could ever be applied.
    bool knows_scalars = true;
    const parameter_values* parameters = nullptr;
    /// For a user's kernel: the positions of its integer inputs, other than those among its node_scalars.
    std::vector<size_t> integer_data = {};
    /// Of all the equal nodes in one run.
    double cost_ms = 0;

    device_slot* device = nullptr;
    /// With the node's device as the only one.
    lowering_setup setup = {};
    /// What comes before the node: the inputs, and the constants with the operations that make them.
    graph context = {};
    value_list arguments = {};
    std::vector<bool> is_graph_output = {};
    /// For each of the context's inputs, what its buffer held.
    std::vector<std::string> contents = {};
};

/// The sites among `ids`, or among all nodes if that is empty: the costliest first. None if `go_on`, which is asked
/// between launches, says no. They refer to `parameters`.
std::vector<tuning_site> survey(const program& compiled, const std::vector<std::shared_ptr<memory>>& inputs,
                                const parameter_values& parameters, const std::vector<std::string>& ids,
                                source_library& sources, const std::function<bool()>& go_on);

/// Runs the tasks, which are bound to one queue with profiling, and waits. Returns their time on the device.
double timed_run(std::span<bound_task> tasks, const buffer_table& buffers);

} // namespace clgraft::core
