// Types and shapes before anything runs. <clgraft/inference.h> gives the contracts.
#pragma once

#include <clgraft/engine.hpp>
#include <clgraft/inference.h>
#include <clgraft/topology.hpp>

namespace clgraft {

struct node_info {
    primitive_id id;
    std::string kind;
    std::vector<primitive_id> inputs;
    std::vector<layout> outputs;
    std::string problem;
};

inline std::vector<node_info> infer(const topology& graph) {
    const clgraft_node_info* const* items = nullptr;
    const auto count = detail::query<size_t>(clgraft_topology_infer, graph.get(), &items);
    std::vector<node_info> nodes;
    for (const clgraft_node_info* item : detail::read_array(items, count, "nodes")) {
        nodes.push_back({item->id, item->kind, detail::read_texts(item->inputs, item->input_count, "input"),
                         from_dto(item->outputs, item->output_count, "output"), item->problem});
    }
    return nodes;
}

/// Empty if the engine can run the node: a custom_gpu_primitive, or pack() of any other.
inline std::string why_unsupported(const engine& owner, const any_primitive& node, const std::vector<layout>& inputs) {
    dto_storage storage;
    const auto* kernel = std::get_if<custom_gpu_primitive>(&node);
    return detail::query_text(clgraft_engine_why_unsupported, owner.get(),
                              kernel != nullptr ? to_dto(*kernel, storage) : nullptr,
                              kernel == nullptr ? to_dto(std::get<primitive>(node), storage) : nullptr,
                              to_dto(inputs, storage), inputs.size());
}

} // namespace clgraft
