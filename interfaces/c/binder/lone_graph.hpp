// The topology around a lone kernel's node.
#pragma once

#include "binder/records.hpp"

namespace clgraft::binder {

struct lone_tensor {
    std::string id;
    /// Records count as elements. An output's shape is in terms of the node's inputs.
    layout described;
    std::optional<record_map> records = {};
};

/// The node reads the inputs in their order, and then has one more for each that holds records, which only lends its
/// shape. Of the node's outputs, the graph gives as many as `ranks` has entries. With `takes_any_sizes`, each axis of
/// each input is a named dimension.
std::shared_ptr<formats::document> make_lone_graph(custom_gpu_primitive node, const std::vector<lone_tensor>& inputs,
                                                   const std::vector<lone_tensor>& outputs,
                                                   const std::vector<size_t>& ranks, bool takes_any_sizes);

} // namespace clgraft::binder
