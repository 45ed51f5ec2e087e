// Finds the groups of nodes in a typed graph that a pattern describes.
#pragma once

#include "rewrites/formula.hpp"

#include <set>

namespace clgraft::primitives::rewrites {

/// A graph from inference, and what its operations do not show.
struct typed_graph {
    const core::graph& graph;
    /// For each tensor, the nodes that read it. The empty name stands for the graph's caller.
    std::map<core::value_id, std::set<std::string>> readers = {};
    /// The nodes that no match may take.
    std::set<std::string> kept = {};
    /// If not, the tensor's shape means nothing.
    std::function<bool(core::value_id)> has_rank = {};
};

/// Null unless there is an operation, and it is this primitive.
template <class Primitive>
const Primitive* as(const core::operation* op) {
    const auto* typed = op != nullptr ? std::get_if<core::typed_operator>(&op->body) : nullptr;
    return typed != nullptr ? std::any_cast<Primitive>(&typed->described) : nullptr;
}

struct match : captures {
    const core::graph* graph = nullptr;
    /// The operations of the pattern's anchor, and of its result.
    const core::operation* anchor = nullptr;
    const core::operation* root = nullptr;

    const core::value& operator[](const std::string& name) const { return graph->values[tensors.at(name)]; }
};

/// Every match of a pattern has these properties. Its result has the type and the rank of the tensor "x". It is made of
/// whole nodes. Nothing outside reads one of its inner tensors.
struct pattern {
    /// A function that the formulas call. The search starts at each call of it in the graph.
    std::string anchor;
    /// The ways to write it. They have one call of the anchor in common, which depends on "x".
    std::vector<formula> forms;
    /// Returns whether it takes the match.
    std::function<bool(const match&)> accept;
};

/// Offers the patterns their matches: at each anchor the largest first, until one is taken. No two that are taken share
/// a node. The time is in step with the size of the graph.
///
/// Sums, products, quotients and constants of one element are arithmetic. The calls are the functions of `activation`
/// that have no constants; "mean" over the last axes, whose number is its detail; and "convolution" and "batch_norm",
/// whose detail is the index of their operation.
void find_matches(const typed_graph& source, const std::vector<pattern>& patterns);

} // namespace clgraft::primitives::rewrites
