#pragma once

#include "passes/passes.hpp"
#include "plan/launch.hpp"
#include "plan/resizing.hpp"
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
        /// If set, its bytes are copied, and there is no pattern. The target may have more.
        std::optional<value_id> source = {};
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
    /// The engine wrote its kernel.
    bool is_generated = false;

    std::string label() const { return fmt::format("{}", fmt::join(nodes, " + ")); }
};

/// By node: the max_work_group_size that it sees in place of its device's. A kernel's own limit can be the lower of the
/// two, and only compiling tells it.
using group_limits = std::map<std::string, uint64_t>;

/// Thrown where planning has lowered some of these limits. It starts again with them.
struct limits_lowered {};

/// A `value` in numbers.
struct planned_value {
    std::string name;
    clgraft::layout layout;
    /// Those of the layout.
    size_t bytes = 0;
    size_t device = 0;
    constant_ptr data = {};
    /// The data changes with the dimensions.
    bool is_table = false;
};

/// All that a run needs, except its own buffers and kernel objects. Its numbers are for one set of input shapes, and a
/// copy can be resized for any others at which its guards hold. The original is immutable.
struct plan {
    /// Whether it holds for these inputs.
    bool serves(const input_shapes& shapes, const input_reader& read_input) const;
    /// With the elements of the inputs that it lists.
    input_shapes with_listed(input_shapes shapes, const input_reader& read_input) const;
    /// Whether its numbers are for what that gave.
    bool is_sized_for(const input_shapes& shapes) const;

    /// Whether this output starts as that input, and nothing else reads the input. One buffer can then serve both.
    bool updates_in_place(size_t output, size_t input) const;

    /// Null if it serves no other shapes.
    std::shared_ptr<const core::resizing> resizing;
    std::vector<layout> input_layouts;
    /// By index, the elements of the inputs that it lists, or is specialised for.
    std::map<size_t, blob> input_values;
    data_dependence dependence;
    std::vector<choice> choices;
    group_limits limits;
    std::vector<planned_value> values;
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
    selection calibration = {};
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
plan make_plan(const plan_recipe& recipe, const input_shapes& shapes, const input_reader& read_input,
               source_library& sources, const decltype(lowering_setup::advise)& advise = {});

/// The three steps of make_plan. With `traced`, the dimensions are expressions; otherwise they are numbers.
/// `sources` must outlive the setup.
lowering_setup make_setup(const plan_recipe& recipe, const named_sizes& dimensions, bool traced,
                          source_library& sources);
graph lower_within(const group_limits& limits, const plan_recipe& recipe, const lowering_setup& setup,
                   const input_reader& read_input);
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
void check_buffer_size(const tensor_layout& described, const device_info& device);
/// Refuses a plan whose buffers the devices, or the host, cannot hold at once.
void check_memory(const plan& target, const std::vector<const driver::device_facts*>& devices);

/// One plan, or those of a run's segments.
std::string describe(const std::vector<const plan*>& plans, plan_format style);

} // namespace clgraft::core
