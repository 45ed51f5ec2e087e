#pragma once

#include "ir/expression.hpp"
#include "ir/graph.hpp"

#include <clgraft/engine.hpp>
#include <clgraft/topology.hpp>

#include <functional>
#include <map>
#include <optional>

namespace clgraft::core {

class lowering;
using value_list = std::vector<value_id>;

/// A primitive as the engine sees it: the engine knows no kind, only how to ask for descriptors.
struct node : node_base {
    size_t output_count = 1;
    /// Set for an input of the graph.
    std::optional<layout> declared_input = {};
    /// Set for a user's kernel, so that it can be checked before shapes are known.
    std::shared_ptr<const custom_gpu_primitive> kernel = {};
    /// The scalars that the caller can change between runs.
    std::map<std::string, argument_kind> parameters = {};
    /// For any other node: a pure function of its fields, input layouts and device. It returns the node's outputs.
    std::function<value_list(lowering&, const value_list& inputs)> lower = {};
};

/// Checks the data against its layout.
std::shared_ptr<const constant> make_constant(const layout& declared, const blob& values);

/// What holds for every node while a graph is lowered.
struct lowering_setup {
    std::vector<device_info> devices;
    named_integers dimensions;
    graph_defaults defaults;
    const operator_registry* operators = nullptr;
};

/// Builds the graph. Each `add` infers and checks its outputs, and inserts the copies and reorders that it needs.
class lowering {
public:
    lowering(graph& target, const lowering_setup& setup) : graph_(target), setup_(setup) {}

    /// What is added from now on belongs to this node. `is_graph_output` has an entry for each of its outputs.
    void begin(const std::string& id, size_t device, std::vector<bool> is_graph_output);

    const device_info& device() const { return setup_.devices[device_]; }
    layout layout_of(value_id id) const { return graph_.values[id].layout; }
    /// What `wanted` asks of the tensor: an unset type or shape is its own.
    layout requested(const layout& wanted, value_id source) const;

    value_id add_input(const layout& described);
    value_id add(std::shared_ptr<const constant> data);
    value_list add(const custom_gpu_primitive& descriptor, value_list inputs);
    value_list add(const custom_op& descriptor, value_list inputs);
    /// The result is dense and in logical order, unless an order or padding is given.
    value_id add(const elementwise& descriptor, value_list inputs, const axis_order& order = {},
                 const padding& margins = {});
    /// A copy with another type, order or padding. Floats become integers by truncating and saturating, NaN as zero.
    value_id convert(value_id source, const layout& target);
    /// The value itself if it is on the current device, else its one copy there.
    value_id on_device(value_id source);

private:
    value_list add_operation(value_list inputs, const std::vector<layout>& outputs, decltype(operation::body) body);
    layout resolve_output(size_t index, const layout& declared, const expression_scope& scope) const;

    graph& graph_;
    const lowering_setup& setup_;
    std::map<std::pair<value_id, size_t>, value_id> copies_;
    std::string id_;
    size_t device_ = 0;
    std::vector<bool> is_graph_output_;
};

/// "id", "id:1", "id:2" and so on.
std::string output_name(const std::string& id, size_t index);

} // namespace clgraft::core
