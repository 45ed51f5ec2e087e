// A network's nodes as a survey sees them, at the shapes of its inputs.
#pragma once

#include "passes/infer.hpp"
#include "runtime/network.hpp"

namespace clgraft::study {

class node_facts {
public:
    /// Nodes of which only the last is read from outside, and none is a product or a user's. One kernel could do them.
    struct cone {
        std::vector<size_t> members;
        /// Weights last. Single numbers and constant integers are left inside.
        std::vector<std::string> inputs = {};
        std::vector<std::string> outputs = {};
    };

    explicit node_facts(const core::network& source);

    size_t index_of(const std::string& id) const { return indices_.at(id); }
    /// Its ONNX operator, its kind, or a kernel's entry point.
    std::string operator_of(size_t index) const;
    /// Whether it is a user's kernel, snippet or host operator.
    bool is_own(size_t index) const;
    /// Whether it reads only about as much as it writes, however large its input.
    bool picks_elements(size_t index) const;
    /// Multiplications and additions of a product or a convolution; otherwise zero.
    double flops_of(size_t index) const;
    /// As the model calls it.
    std::string tensor_name(const core::port& source) const;
    /// Such as "f32[4, 8], f32[8] -> f32[4, 8]".
    std::string shapes_of(size_t first, size_t last) const;
    /// In the graph's order.
    std::vector<cone> cones() const;

private:
    enum class source_kind { constant, shapes, data };

    const layout& layout_of(const core::port& source) const { return inferred_[source.node].outputs[source.output]; }
    std::vector<source_kind> classify() const;
    void name_ends(cone& found, const std::vector<source_kind>& kinds) const;

    const core::checked_topology& topology_;
    std::vector<core::inferred_node> inferred_;
    std::map<std::string, size_t> indices_;
};

} // namespace clgraft::study
