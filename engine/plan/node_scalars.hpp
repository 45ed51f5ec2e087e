// The scalars of a user's kernel that node_key leaves out. A way to run it that is right for some can be wrong for
// others.
#pragma once

#include "ir/lowering.hpp"

namespace clgraft::core {

/// By node and name: the bytes that a caller has set.
using parameter_values = std::map<std::pair<std::string, std::string>, std::string>;

/// What only a run can tell.
struct run_scalars {
    const parameter_values& parameters;
    /// The elements of an input of the graph, or nothing if it is not set.
    std::function<std::optional<blob>(size_t index)> read_input;
};

inline constexpr int64_t max_settings = 16;

/// Whether a kernel's input may hold scalars and not data: a few integers, one float, or a few beside a larger input.
inline bool may_hold_settings(const layout& input, int64_t largest_count) {
    const int64_t count = input.count();
    return count != 0 && count <= max_settings &&
           (!is_floating(input.data_type) || count == 1 || count < largest_count);
}

/// A kernel's named arguments, its small constants, and its inputs that may hold settings. Floats that another node
/// works out count as data. A built-in has none.
class node_scalars {
public:
    /// `inputs` are the node's. The first `graph_inputs` values of the builder are the graph's.
    node_scalars(const node& item, const lowering& builder, const value_list& inputs, size_t graph_inputs);

    bool empty() const { return !can_change() && constants_.empty() && !are_computed_; }
    /// Whether two runs of one plan can have different ones.
    bool can_change() const { return has_named_arguments() || reads_inputs(); }
    bool reads_inputs() const { return !graph_inputs_.empty(); }
    /// Whether the node's input at this position is among them.
    bool has_input(size_t position) const { return positions_.contains(position); }

    /// The key of a result that was compared on this run's scalars: node_key's, followed by a '-' and more unless there
    /// are none. Nothing if the host cannot know them.
    std::optional<std::string> key_at(const std::string& node_key, const run_scalars& run) const;
    /// For people: "NAME=VALUE" for each named argument.
    std::vector<std::string> describe(const parameter_values& parameters) const;

private:
    bool has_named_arguments() const { return item_->kernel && !item_->parameters.empty(); }
    /// The bytes that the argument has in a run. Nothing for an expression, which node_key covers.
    std::optional<std::string> value_of(const kernel_argument& argument, const parameter_values& parameters) const;

    const node* item_;
    std::set<size_t> positions_;
    std::vector<digest> constants_;
    std::vector<size_t> graph_inputs_;
    /// Some are worked out on the device.
    bool are_computed_ = false;
};

} // namespace clgraft::core
