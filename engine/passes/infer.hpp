// Types and shapes with no device, and with no values for the dimensions. It runs the code that lowering runs first.
#pragma once

#include "passes/validate.hpp"

namespace clgraft::core {

/// Builds the typed graph node by node: each primitive is one operation, after any decomposition.
class inference {
public:
    /// Nothing where not even the type is known.
    using tensor = std::optional<value_id>;

    struct outcome {
        std::vector<tensor> outputs;
        /// Why the node cannot run at any sizes.
        std::optional<error> problem = {};
    };

    /// The names in these inputs' shapes are the dimensions.
    inference(const std::vector<layout>& inputs, const graph_defaults& defaults, const named_sizes& known = {});
    inference(const inference&) = delete;
    inference& operator=(const inference&) = delete;

    /// A tensor that no node makes. A size that is left out is not known.
    tensor add_stated(const std::string& name, data_type type, const std::vector<std::optional<expr>>& sizes);
    tensor add_input(const std::string& name, const layout& declared);
    value_id add_constant(const std::string& name, const layout& described, const blob& values);
    /// One of which only the type is known.
    value_id add_unranked(const std::string& name, data_type type);
    outcome add(const node& item, const std::vector<tensor>& inputs, std::vector<bool> is_graph_output = {});

    const named_sizes& dimensions() const { return setup_.dimensions; }
    const graph& result() const { return graph_; }
    bool has_rank(value_id id) const { return graph_.values[id].has_rank; }
    /// As users see it: dense, and with "?" for a size that the dimensions do not decide.
    layout describe(const tensor& described) const;

private:
    lowering_setup setup_;
    graph graph_;
    lowering builder_;
};

struct inferred_node {
    std::vector<layout> outputs;
    std::optional<error> problem;
};

/// For each of the topology's nodes, in its order. `known` gives some dimensions their sizes.
std::vector<inferred_node> infer(const checked_topology& topology, const named_sizes& known = {});

/// One node, with no graph. The inputs' sizes may be names.
inferred_node infer(const node& item, const std::vector<layout>& inputs);

} // namespace clgraft::core
