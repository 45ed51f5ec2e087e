// The lowered graph for one set of input shapes: every layout and expression in it is a number.
#pragma once

#include "ir/digest.hpp"
#include "ir/host_operator.hpp"

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace clgraft::core {

using value_id = size_t;

/// Host data, dense and in logical order.
struct constant {
    clgraft::layout layout;
    blob values;
    digest identity;
};

struct value {
    std::string name;
    clgraft::layout layout;
    /// An index into the program's devices; 0 is the engine's own.
    size_t device = 0;
    std::shared_ptr<const constant> data = {};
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
};

/// To a launch, a fault argument is a scratch buffer of this size. <clgraft/fault.h> has its layout.
inline constexpr int64_t fault_bytes = 16;

struct kernel_call {
    /// Its inputs and outputs are the operation's, by position.
    custom_gpu_primitive descriptor;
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
};

struct host_call {
    custom_op descriptor;
    std::shared_ptr<const host_operator> implementation;
    /// As the node sees them, whatever other views their buffers have.
    std::vector<layout> input_layouts;
};

/// A copy from one device to another.
struct transfer {
    size_t bytes = 0;
};

/// The output is the input's buffer, under another shape or order. Neither has padding.
struct view {};

struct operation {
    /// The nodes whose work this is; the first answers for its errors.
    std::vector<std::string> nodes;
    size_t device = 0;
    std::vector<value_id> inputs;
    std::vector<value_id> outputs;
    std::variant<kernel_call, snippet_group, host_call, transfer, view> body;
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

struct graph {
    std::vector<value> values;
    /// Producers come before their consumers.
    std::vector<operation> operations;
    /// In the order of the program's inputs and outputs. Each output is a distinct result of an operation on device 0.
    std::vector<value_id> inputs;
    std::vector<value_id> outputs;
    std::vector<choice> choices;

    std::vector<layout> layouts(const std::vector<value_id>& ids) const {
        std::vector<layout> result;
        result.reserve(ids.size());
        for (const value_id id : ids) result.push_back(values[id].layout);
        return result;
    }
};

} // namespace clgraft::core
