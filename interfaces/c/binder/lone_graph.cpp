#include "binder/lone_graph.hpp"

#include "ir/lowering.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::binder {
namespace {

void add_inputs(formats::document& graph, custom_gpu_primitive& node, const std::vector<lone_tensor>& inputs,
                bool takes_any_sizes) {
    std::vector<std::string> lenders;
    for (const lone_tensor& input : inputs) {
        layout declared = input.described;
        for (size_t axis = 0; takes_any_sizes && axis < declared.rank(); ++axis)
            declared.shape[axis] = fmt::format("{}_{}", input.id, axis);
        if (input.records) declared.shape.emplace_back(input.records->given_bytes());
        graph.add(pack(input_layout(input.id, declared)));
        node.input.push_back(input.records ? input.records->pack(graph, input.id) : input.id);
        if (!input.records) continue;
        // It never runs.
        reduction counted(lenders.emplace_back(input.id + " records"), {input.id});
        counted.axes = {-1};
        counted.keep_dims = false;
        graph.add(pack(counted));
    }
    for (const std::string& lender : lenders) {
        if (!node.input_layouts.empty()) node.input_layouts.push_back(layout::like(node.input.size()));
        node.input.push_back(lender);
    }
    node.shape_inputs += lenders.size();
}

} // namespace

std::shared_ptr<formats::document> make_lone_graph(custom_gpu_primitive node, const std::vector<lone_tensor>& inputs,
                                                   const std::vector<lone_tensor>& outputs,
                                                   const std::vector<size_t>& ranks, bool takes_any_sizes) {
    auto graph = std::make_shared<formats::document>();
    add_inputs(*graph, node, inputs, takes_any_sizes);
    std::vector<layout> layouts;
    for (const lone_tensor& output : outputs) {
        layout& added = layouts.emplace_back(output.described);
        if (output.records && added.source == shape_source::given)
            added.shape.emplace_back(output.records->own_bytes());
    }
    node.set_output_layouts(layouts);
    graph->add(node);
    // The outputs get their names from reshapes that change nothing and launch nothing.
    for (size_t i = 0; i < ranks.size(); ++i) {
        const std::string made = core::output_name(node.id, i);
        reshape named(outputs[i].id, {outputs[i].records ? outputs[i].records->unpack(*graph, made) : made});
        for (size_t axis = 0; axis < ranks[i] + (outputs[i].records ? 1 : 0); ++axis)
            named.shape.emplace_back(fmt::format("dim(0, {})", axis));
        graph->add(pack(named));
        if (ranks.size() < outputs.size()) graph->outputs.push_back(outputs[i].id);
    }
    return graph;
}

} // namespace clgraft::binder
