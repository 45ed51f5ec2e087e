// How lowering turns a user's descriptor into a call.
#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/lowering.hpp"

namespace clgraft::core {
namespace {

/// Whether the output is the source, with more elements along at most one axis.
bool extends(const tensor_layout& output, const tensor_layout& source) {
    if (output == source) return true;
    if (output.data_type != source.data_type || output.order != source.order || output.rank() != source.rank() ||
        !output.padding.empty() || !source.padding.empty())
        return false;
    size_t longer = 0;
    for (size_t axis = 0; axis < output.rank(); ++axis) {
        if (output.shape[axis] < source.shape[axis]) return false;
        longer += output.shape[axis] != source.shape[axis] ? 1 : 0;
    }
    return longer == 1;
}

void check_sources(kernel_call& call) {
    for (call_argument& argument : call.arguments) {
        if (!argument.from_input) continue;
        const tensor_layout& source = call.inputs[*argument.from_input];
        if (!extends(call.outputs[argument.index], source)) {
            refuse("output {} starts from input {}, so it must be {}, or longer along one axis, but it is {}",
                   argument.index, *argument.from_input, to_string(source), to_string(call.outputs[argument.index]));
        }
        // It need not change every element.
        argument.partial = argument.partial || !argument.guessed.empty();
    }
}

} // namespace

void widen(kernel_call& call, data_type narrow) {
    for (std::vector<tensor_layout>* tensors : {&call.inputs, &call.outputs}) {
        for (tensor_layout& tensor : *tensors) {
            if (tensor.data_type == narrow) tensor.data_type = data_type::f32;
        }
    }
    const auto widen_scalar = [&](kernel_argument& scalar) {
        if (scalar_type(scalar.kind) != narrow) return false;
        decode_scalar(encode_scalar(scalar.kind, scalar.real), scalar);
        scalar.kind = argument_kind::f32;
        return true;
    };
    for (call_argument& argument : call.arguments) {
        // These may have been sized for the narrow type.
        if (argument.kind == argument_kind::scratch_bytes || argument.kind == argument_kind::local_bytes)
            argument.size *= 2;
        argument.is_widened = widen_scalar(argument);
        for (call_argument& part : argument.parts) part.is_widened = widen_scalar(part);
        for_each_scalar(static_cast<kernel_argument&>(argument), widen_scalar);
    }
}

void evaluate_launch(kernel_call& call, const expression_scope& scope) {
    custom_gpu_primitive& kernel = call.descriptor;
    call.arguments.reserve(kernel.kernel_arguments.size());
    for (kernel_argument& argument : std::exchange(kernel.kernel_arguments, {})) {
        const auto evaluated = [&](const kernel_argument& item) -> dim {
            if (item.kind == argument_kind::fault) return fault_bytes;
            return unsigned_literal(item.integer) ? 0 : evaluate(item.integer, scope);
        };
        const dim size = evaluated(argument);
        call_argument& added = call.arguments.emplace_back(std::move(argument), size);
        for (const kernel_argument& member : added.members)
            for_each_scalar(member,
                            [&](const kernel_argument& part) { added.parts.emplace_back(part, evaluated(part)); });
        // The caller may set it, which a change of shape must not undo.
        if (std::ranges::all_of(added.values(), [](const call_argument& item) { return item.name.empty(); })) continue;
        added.size = added.size.value();
        for (call_argument& part : added.parts) part.size = part.size.value();
    }
    for (const expr& start : std::exchange(kernel.global_offset, {}))
        call.global_offset.push_back(evaluate(start, scope));
    for (const expr& size : std::exchange(kernel.gws, {})) call.gws.push_back(evaluate(size, scope));
    for (const expr& size : std::exchange(kernel.lws, {})) call.lws.push_back(evaluate(size, scope).value());
    for (define& item : kernel.defines) {
        if (!item.is_expression) continue;
        const int64_t result = evaluate(item.value, scope).value();
        item = {item.name, result < 0 ? fmt::format("({})", result) : std::to_string(result)};
    }
    if (call.gws.empty()) call.gws = {call.outputs.front().count()};
}

void lowering::lengthen_sources(kernel_call& call, value_list& inputs) {
    for (call_argument& argument : call.arguments) {
        if (!argument.from_input) continue;
        const value_id source = inputs[*argument.from_input];
        const tensor_layout& output = call.outputs[argument.index];
        tensor_layout spaced = layout_of(source);
        const dim_list pitches = spaced.pitches();
        const dim_list wanted = output.pitches();
        bool is_start = true;
        for (size_t axis = 0; axis < spaced.rank(); ++axis) {
            is_start = is_start && (pitches[axis] == wanted[axis] || spaced.shape[axis] == 1);
            spaced.padding.upper.push_back(output.shape[axis] - spaced.shape[axis]);
        }
        if (is_start) continue;
        argument.from_input = inputs.size();
        inputs.push_back(add_view(convert(source, spaced), output));
    }
}

value_list lowering::add(const custom_gpu_primitive& descriptor, value_list inputs) {
    std::vector<tensor_layout> seen = graph_.layouts(inputs);
    const expression_scope scope{&setup_.dimensions, seen, &descriptor.attributes};
    for (size_t i = 0; i < descriptor.input_layouts.size(); ++i) {
        const tensor_layout wanted = requested_layout(descriptor.input_layouts[i], seen[i], scope);
        if (!(wanted == seen[i])) inputs[i] = convert(inputs[i], wanted);
    }
    for (size_t i = 0; i < descriptor.input_layouts.size(); ++i) seen[i] = layout_of(inputs[i]);
    std::vector<tensor_layout> outputs;
    for (layout& declared : descriptor.output_layouts()) {
        const std::optional<size_t> source = descriptor.source_of(outputs.size());
        if (source && declared.source == shape_source::unset) declared = layout::like(*source, declared.data_type);
        outputs.push_back(resolve_output(outputs.size(), declared, scope));
    }
    if (only_infers()) return add(typed_operator(), std::move(inputs), outputs);

    kernel_call call{.descriptor = descriptor, .outputs = outputs};
    call.descriptor.id = id_;
    call.descriptor.input_layouts.clear();
    expression_scope of_launch{&setup_.dimensions, seen, &descriptor.attributes, &device()};
    const named_integers tunables = specialise(call.descriptor, of_launch);
    of_launch.tunables = &tunables;
    evaluate_launch(call, of_launch);
    if (call.lws.empty()) choose_local_size(call);
    inputs.resize(inputs.size() - std::exchange(call.descriptor.shape_inputs, 0));
    seen.resize(inputs.size());
    call.inputs = std::move(seen);
    check_sources(call);

    const data_type narrow = setup_.type_to_widen ? setup_.type_to_widen(call, device()) : data_type::unset;
    if (narrow != data_type::unset) widen(call, narrow);
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (layout_of(inputs[i]).data_type == narrow) inputs[i] = convert(inputs[i], call.inputs[i]);
    }
    lengthen_sources(call, inputs);
    value_list results = add_call(std::move(call), std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) {
        if (outputs[i].data_type == narrow) results[i] = convert(results[i], outputs[i]);
    }
    return results;
}

} // namespace clgraft::core
