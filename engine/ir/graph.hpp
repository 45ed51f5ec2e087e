// The graph that inference and lowering build. Its sizes are dims.
#pragma once

#include "ir/digest.hpp"
#include "ir/host_operator.hpp"
#include "ir/scalars.hpp"
#include "ir/tensor_layout.hpp"
#include "ir/trace.hpp"
#include <any>
#include <limits>
#include <set>
#include <span>

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace clgraft::core {

using value_id = size_t;
/// Stands for a tensor in a branch that is not taken.
inline constexpr value_id absent_value = std::numeric_limits<value_id>::max();

/// Host data, dense and in logical order.
struct constant {
    clgraft::layout layout;
    blob values;
    digest identity;
};

using constant_ptr = std::shared_ptr<const constant>;
using constant_list = std::vector<constant_ptr>;
using value_list = std::vector<value_id>;

/// How the host works out a tensor that changes with the dimensions.
struct host_recipe {
    /// Other tensors of the host's.
    value_list operands;
    /// The other numbers that it depends on.
    dim_list sizes;
    std::function<constant_ptr(const constant_list& operands, const layout& result, const std::vector<int64_t>& sizes)>
        compute;
    /// `sizes` are its elements, so a shape that is read from it is still an expression.
    bool lists_elements = false;
};

/// Only the start of a tensor counts. The axis is its outermost, and a run works out the length along it.
struct shortening {
    size_t axis = 0;
    value_id length = 0;
};

struct value {
    std::string name;
    tensor_layout layout;
    /// An index into the program's devices; 0 is the engine's own.
    size_t device = 0;
    /// If the host has the elements: those at the dimensions that are being planned for.
    constant_ptr data = {};
    /// Set if they change with the dimensions. Inference then has no `data`.
    std::shared_ptr<const host_recipe> recipe = {};
    /// Its padding is the rest of the tensor that it is a part of.
    bool is_window = false;
    /// Set for a carried input that grows.
    std::optional<size_t> growing_axis = {};
    /// No operation reads such a value: the segment ends first.
    std::optional<shortening> shortened = {};
    /// For inference. If not, its layout has the right type, and a shape that means nothing.
    bool has_rank = true;

    bool is_on_host() const { return data || recipe; }
    bool is_constant() const { return data && !recipe; }
};

/// What a snippet reads: one of its group's inputs, or the result of an earlier snippet.
struct operand {
    bool is_step = false;
    size_t index = 0;
};

struct snippet {
    std::string node;
    std::string code;
    std::vector<std::string> input_names;
    std::vector<operand> operands;
    named_reals parameters;
    data_type result = data_type::unset;
};

/// Snippets that run as one scalar function. The last one gives the output.
struct snippet_group {
    std::vector<snippet> steps;
};

/// A scalar argument that the caller can change between runs.
struct parameter_binding {
    std::string node;
    std::string name;
    size_t argument = 0;
    /// In a vector or a struct: its place among the scalars, and once the launch is made, among the bytes.
    std::optional<size_t> member = {};
    size_t offset = 0;
    /// The caller gives an f16, and the kernel takes it as f32.
    bool is_widened = false;

    /// What the kernel gets for the bytes that the caller has set.
    std::string as_passed(const std::string& bytes) const;
};

/// To a launch, a fault argument is a scratch buffer of this size. <clgraft/fault.h> has its layout.
inline constexpr int64_t fault_bytes = 16;

/// An argument whose `integer` has been evaluated to `size`.
struct call_argument : kernel_argument {
    dim size;
    /// The scalars among its members.
    std::vector<call_argument> parts;
    /// Of such a part, once the launch is made.
    size_t offset = 0;
    /// An f32 that the descriptor had as f16.
    bool is_widened = false;

    call_argument(kernel_argument described, const dim& evaluated = 0)
        : kernel_argument(std::move(described)), size(evaluated) {}

    /// Its parts, or itself.
    std::span<const call_argument> values() const { return has_members() ? std::span(parts) : std::span(this, 1); }
    /// Of a scalar or a fill, at the dimensions that are being planned for.
    number sample() const;
};

struct kernel_call {
    /// The source, options and defines. Its inputs are the operation's first, by position. The members below take the
    /// place of its arguments, work sizes and layouts.
    custom_gpu_primitive descriptor;
    std::vector<call_argument> arguments = {};
    dim_list gws = {};
    /// Empty for zeros.
    dim_list global_offset = {};
    /// Numbers, since a driver may compile again for each.
    std::vector<int64_t> lws = {};
    /// As the kernel's own source writes them, whatever is fused into it.
    std::vector<tensor_layout> outputs = {};
    /// For a user's kernel, as it sees them.
    std::vector<tensor_layout> inputs = {};
    /// What `T` stands for, if the source leaves that open.
    std::string template_type = {};
    /// The engine wrote it, so it may share a program with others. Its file-scope names then start with "unit_".
    bool generated = false;
    /// For a kernel with a store hook. Step 0 is the stored value; input operands count from the kernel's own inputs'
    /// end.
    snippet_group epilogue = {};
    std::vector<parameter_binding> parameters = {};
    /// The node that each snippet in the source came from.
    std::vector<std::string> snippet_nodes = {};
    /// Where the store hook's arguments stand in for the one that the user wrote, and how many more they are.
    std::optional<size_t> hook_position = {};
    size_t hook_surplus = 0;

    bool has_guess() const {
        return std::ranges::any_of(arguments, [](const auto& item) { return !item.guessed.empty(); });
    }
};

struct host_call {
    custom_op descriptor;
    std::shared_ptr<const host_operator> implementation;
    /// As the node sees them, whatever other views their buffers have.
    std::vector<layout> input_layouts;
};

/// A copy from one device to another.
struct transfer {};

/// The output is the input's buffer, under another shape or order, or with a part of it as padding.
struct view {};

/// For inference: a primitive that has not been lowered. It holds the primitive's struct.
struct typed_operator {
    std::any described;
};

struct operation {
    /// The nodes whose work this is; the first answers for its errors.
    std::vector<std::string> nodes;
    size_t device = 0;
    std::vector<value_id> inputs;
    std::vector<value_id> outputs;
    std::variant<kernel_call, snippet_group, host_call, transfer, view, typed_operator> body;
    /// It depends on constants alone, and runs once when the plan is made.
    bool folded = false;
};

/// A place where a node could have been lowered in several ways.
struct choice {
    std::string node;
    std::string name;
    /// Those that are usable here, the default first. Nodes may share the list.
    std::shared_ptr<const std::vector<std::string>> options;
    std::string chosen;
    /// A stored result of tuning chose it.
    bool tuned = false;
};

/// A choice of local size that was left to the driver, and whose other options change with the dimensions.
struct open_local_size {
    size_t choice = 0;
    dim_list gws;
    int64_t limit = 0;
};

/// Where the inputs' values take part in a graph or its plan. Each goes by the index of an input or an output.
struct data_dependence {
    /// Their elements are dimensions: see `element_name`.
    std::set<size_t> listed_inputs;
    /// They are in branches that are not taken, and have no elements.
    std::set<size_t> absent_outputs;
    /// Each length is the index of an output that follows the topology's.
    std::map<size_t, shortening> shortened_outputs;
};

struct graph {
    /// Keeps the dims alive. Null if they are all numbers.
    std::shared_ptr<core::trace> trace;
    /// The operands of a recipe come before it.
    std::vector<value> values;
    /// Producers come before their consumers.
    std::vector<operation> operations;
    /// In the order of the program's inputs and outputs. Each output is a distinct result of an operation on device 0.
    std::vector<value_id> inputs;
    std::vector<value_id> outputs;
    data_dependence dependence;
    std::vector<choice> choices;
    std::vector<open_local_size> open_local_sizes;

    std::vector<tensor_layout> layouts(const value_list& ids) const {
        std::vector<tensor_layout> result;
        result.reserve(ids.size());
        for (const value_id id : ids) result.push_back(values[id].layout);
        return result;
    }
};

} // namespace clgraft::core
