#pragma once

#include "passes/passes.hpp"
#include "plan/launch.hpp"
#include "plan/schedule.hpp"
#include "plan/task_details.hpp"

#include <clgraft/network.hpp>

namespace clgraft::core {

/// What one LaunchKernel step does.
struct task {
    struct fill {
        value_id target = 0;
        std::string pattern;
        size_t bytes = 0;
    };
    struct fault_report {
        /// It is among the outputs, and each run lends it a buffer.
        value_id record = 0;
        std::string message;
    };

    std::vector<std::string> nodes;
    size_t device = 0;
    std::vector<value_id> inputs;
    /// Scratch buffers too.
    std::vector<value_id> outputs;
    /// Done before the work, even if that is empty.
    std::vector<fill> fills;
    std::variant<kernel_launch, host_call, transfer> work;
    /// For a folded task: tells it from any other that could give different results from the same inputs.
    digest identity;
    /// Null unless the program is checked, or the task has a guess.
    std::shared_ptr<const task_details> details = {};
    std::optional<fault_report> fault = {};
    /// The shape of an output is a guess, so the kernel is checked before it runs.
    bool has_guess = false;

    std::string label() const { return fmt::format("{}", fmt::join(nodes, " + ")); }
};

/// By node: the max_work_group_size that it sees in place of its device's. A kernel's own limit can be the lower of the
/// two, and only compiling tells it.
using group_limits = std::map<std::string, uint64_t>;

/// Thrown where planning has lowered some of these limits. It starts again with them.
struct limits_lowered {};

/// All that a run needs for one set of input shapes, except its own buffers and kernel objects. Immutable once made.
struct plan {
    /// Whether it was made for these inputs.
    bool serves(const std::vector<layout>& layouts, const input_reader& read_input) const;

    std::vector<layout> input_layouts;
    /// By index, the elements of the inputs that it is specialised for.
    std::map<size_t, blob> input_values;
    std::vector<choice> choices;
    group_limits limits;
    std::vector<value> values;
    std::vector<value_id> inputs;
    std::vector<value_id> outputs;
    std::vector<task> tasks;
    /// Intermediate tensors with a buffer of their own: a device's limit on constant memory counts a buffer's whole
    /// size.
    std::set<value_id> unshared;
    /// They run once, in order, to make constants.
    std::vector<task> folded_tasks;
    core::schedule schedule;
    std::vector<std::string> device_names;
    /// For each value: its buffer if it is a constant that a task reads, otherwise null. The runtime fills this in.
    std::vector<std::shared_ptr<driver::buffer>> constants;
};

struct plan_device {
    const driver::device_facts* facts = nullptr;
    kernel_cache* kernels = nullptr;
};

/// What a program's plans have in common.
struct plan_recipe {
    checked_topology topology;
    program_options options;
    std::vector<plan_device> devices;
    std::vector<size_t> node_devices;
    const operator_registry* operators = nullptr;
};

/// Lowers, fuses, compiles, checks and schedules. Nothing is launched.
plan make_plan(const plan_recipe& recipe, const std::vector<layout>& inputs, const input_reader& read_input,
               source_library& sources, const decltype(lowering_setup::advise)& advise = {});

/// The three steps of make_plan.
lowering_setup make_setup(const plan_recipe& recipe, const std::vector<layout>& inputs);
graph lower_within(const group_limits& limits, const plan_recipe& recipe, const lowering_setup& setup,
                   const std::vector<layout>& inputs, const input_reader& read_input);
/// `limits` are those that the graph was lowered within. Where a compiled kernel cannot take its group, its node's
/// limit is lowered and limits_lowered is thrown. The launch is refused if the limit was low enough already, or if
/// there are no `limits`.
plan plan_graph(const plan_recipe& recipe, const lowering_setup& setup, graph lowered, source_library& sources,
                group_limits* limits = nullptr);

/// The max_work_group_size that the node sees on this device.
uint64_t group_limit(const group_limits& limits, const std::string& node, const device_info& device);

/// The graph that the plan was made from, which is lowered again, with its views and with standalone kernels.
graph standalone_graph(const plan_recipe& recipe, const plan& made, source_library& sources);

/// Refuses a tensor that the device cannot hold in one buffer.
void check_buffer_size(const layout& described, const device_info& device);

std::string describe(const plan& described, plan_format style);

} // namespace clgraft::core
