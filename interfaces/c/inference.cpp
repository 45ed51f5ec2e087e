#include "compile/generate.hpp"
#include "handles.hpp"
#include "passes/infer.hpp"

#include <clgraft/inference.h>

using namespace clgraft;
using namespace clgraft::api;

namespace {

/// Throws what keeps the node from running.
void check_support(core::engine& owner, any_primitive described, const std::vector<layout>& inputs) {
    std::visit(
        [&](auto& item) {
            if (item.id.empty()) item.id = "node";
            item.input.assign(inputs.size(), "input");
        },
        described);
    const core::node made = formats::make_node(std::move(described));
    if (const std::optional<error> problem = core::infer(made, inputs).problem) throw error(*problem);
    core::with_node(made.id, [&] {
        const device_info& device = owner.device(made.device).device->facts;
        if (made.kernel) core::require_source(*made.kernel, device);
        if (made.description && made.description->kind == custom_op::kind)
            owner.operators().find(unpack<custom_op>(*made.description).custom_op_id);
    });
}

} // namespace

clgraft_status clgraft_topology_infer(clgraft_topology* topology, const clgraft_node_info* const** nodes,
                                      size_t* count) {
    return produce(count, [&] {
        const formats::document& source = *required(topology, "topology").object;
        const clgraft_node_info* const*& listed = required(nodes, "nodes");
        const core::checked_topology checked = source.validated();
        const std::vector<core::inferred_node> found = core::infer(checked);
        dto_storage storage;
        std::vector<const clgraft_node_info*> infos;
        for (size_t i = 0; i < found.size(); ++i) {
            const core::node& item = checked.nodes[i];
            infos.push_back(storage.keep(clgraft_node_info{
                sizeof(clgraft_node_info), storage.text(item.id),
                storage.text(item.kernel ? "custom_gpu_primitive" : item.description->kind), storage.texts(item.input),
                item.input.size(), to_dto(found[i].outputs, storage), found[i].outputs.size(),
                storage.text(found[i].problem ? found[i].problem->what() : "")}));
        }
        listed = storage.array(infos);
        topology->inferred = std::move(storage);
        return infos.size();
    });
}

clgraft_status clgraft_engine_why_unsupported(clgraft_engine* engine, const clgraft_custom_gpu_primitive* kernel,
                                              const clgraft_primitive* primitive, const clgraft_layout* const* inputs,
                                              size_t input_count, char** reason) {
    return produce(reason, [&] {
        core::engine& owner = *required(engine, "engine").object;
        const any_primitive described = read_either(kernel, primitive, "the call");
        const std::vector<layout> layouts = from_dto(inputs, input_count, "input");
        try {
            check_support(owner, described, layouts);
        } catch (const error& failure) {
            return copy_string(failure.what());
        }
        return copy_string("");
    });
}
