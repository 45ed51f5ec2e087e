// What lets one plan serve all the dimensions at which its guards hold.
#pragma once

#include "ir/graph.hpp"

namespace clgraft::core {

struct plan;

/// The layouts of a run's inputs, and the dimensions that they give.
struct input_shapes {
    std::vector<layout> layouts;
    named_sizes dimensions;
    /// By index: the elements of the inputs that a plan lists. They are among the dimensions.
    std::map<size_t, blob> listed = {};

    bool operator==(const input_shapes& other) const { return layouts == other.layouts && listed == other.listed; }
};

/// The elements of a plan's tables at one set of dimensions.
using table_values = std::vector<std::pair<value_id, constant_ptr>>;

/// The expressions behind those of a plan's numbers that change with the dimensions. Immutable.
class resizing {
public:
    explicit resizing(const graph& lowered) : trace_(lowered.trace), local_sizes_(lowered.open_local_sizes) {}

    /// While the plan is made: for each kernel that runs, and then once for all the values.
    void add_launch(size_t task, const kernel_call& call);
    void add_values(const graph& lowered, const plan& made);

    /// Nothing if a guard fails.
    std::optional<size_values> evaluate(const named_sizes& dimensions) const { return trace_->evaluate(dimensions); }
    /// A table is a tensor that the host works out from the dimensions, and that a task reads. This throws what
    /// planning for these dimensions would.
    table_values compute_tables(const plan& target, const size_values& values) const;
    struct launch {
        struct argument {
            size_t position;
            argument_kind kind;
            dim size;
            /// Within a vector or a struct.
            size_t offset;
        };
        size_t task = 0;
        dim_list gws;
        dim_list global_offset;
        /// The scalars and the local memory that change.
        std::vector<argument> arguments = {};
    };
    /// Gives a copy of the plan the layouts, arguments, work sizes and buffer sizes for other dimensions. `before` is
    /// what it has now, or empty if that is not known. Returns the launches that have changed.
    std::vector<const launch*> apply(plan& target, const size_values& values, const size_values& before) const;

private:
    /// Which items of a list depend on which sizes. From one token to the next, most of a decoder's sizes stay.
    class dependents {
    public:
        void add(size_t item, const dim_list& sizes);
        std::vector<size_t> changed(const size_values& values, const size_values& before) const;

    private:
        std::map<size_t, std::vector<size_t>> by_slot_;
    };

    struct step {
        value_id id = 0;
        tensor_layout layout;
        std::shared_ptr<const host_recipe> recipe;
        bool is_table = false;
    };

    std::shared_ptr<const trace> trace_;
    std::vector<open_local_size> local_sizes_;
    std::vector<launch> launches_;
    std::vector<std::pair<value_id, tensor_layout>> layouts_;
    dependents changing_launches_;
    dependents changing_layouts_;
    /// The tables and what they are made from, in order.
    std::vector<step> steps_;
};

} // namespace clgraft::core
