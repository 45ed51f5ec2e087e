// The primitives that go to the engine as they are.
#include "nodes.hpp"

namespace clgraft::primitives {
namespace {

node with_declared_layouts(node made) {
    made.free_layouts = false;
    return made;
}

} // namespace

node make_node(custom_gpu_primitive described) {
    node result{{described.id, described.input, described.device}, described.output_count()};
    const auto kernel = std::make_shared<custom_gpu_primitive>(std::move(described));
    kernel->id = kernel->device = {};
    kernel->input.assign(result.input.size(), {});
    core::name_members(*kernel);
    core::for_each_scalar_of(*kernel, [&](const kernel_argument& scalar) {
        if (!scalar.name.empty() && !result.parameters.emplace(scalar.name, scalar.kind).second)
            refuse("two arguments are named \"{}\"", scalar.name);
    });
    result.kernel = kernel;
    return result;
}

node make_node(const input_layout& described) {
    require_inputs(described, 0);
    if (!described.device.empty())
        refuse("an input is on the engine's device; name the device on the nodes that read it");
    node result{described};
    result.declared_input = described.layout;
    return result;
}

node make_node(const data& described) {
    require_inputs(described, 0);
    return with_declared_layouts(
        lowered_by(described, [values = core::make_constant(described.layout, described.values)](
                                  lowering& builder, const value_list& /*inputs*/) { return builder.add(values); }));
}

node make_node(const elementwise& described) {
    node result = lowered_by(
        described, [described](lowering& builder, const value_list& inputs) { return builder.add(described, inputs); });
    for (const auto& parameter : described.parameters) result.parameters[parameter.first] = argument_kind::f32;
    return result;
}

node make_node(const custom_op& described) {
    node result{described, described.output_layouts.size()};
    result.has_effects = true;
    result.lower = [described](lowering& builder, const value_list& inputs) { return builder.add(described, inputs); };
    return result;
}

node make_node(const reorder& described) {
    require_inputs(described, 1);
    return with_declared_layouts(
        lowered_by(described, [wanted = described.output_layout](lowering& builder, const value_list& inputs) {
            return builder.convert(inputs.front(), builder.requested(wanted, inputs.front()));
        }));
}

} // namespace clgraft::primitives
