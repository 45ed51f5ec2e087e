#include "ir/lowering.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/text.hpp"

#include <set>

namespace clgraft::core {
namespace {

void evaluate_in_place(custom_gpu_primitive& kernel, const expression_scope& scope) {
    for (kernel_argument& argument : kernel.kernel_arguments)
        argument.integer = argument.kind == argument_kind::fault ? fault_bytes : evaluate(argument.integer, scope);
    for (expr& size : kernel.gws) size = evaluate(size, scope);
    for (expr& size : kernel.lws) size = evaluate(size, scope);
    for (define& item : kernel.defines) {
        if (!item.is_expression) continue;
        const int64_t result = evaluate(item.value, scope);
        item = {item.name, result < 0 ? fmt::format("({})", result) : std::to_string(result)};
    }
    if (kernel.gws.empty()) kernel.gws = {kernel.output_layout.count()};
}

std::vector<std::string> snippet_input_names(const elementwise& descriptor, size_t count) {
    std::vector<std::string> names = descriptor.input_names;
    for (size_t i = 0; descriptor.input_names.empty() && i < count; ++i) names.push_back(fmt::format("x{}", i));
    if (names.size() != count) refuse("it has {} inputs, but {} input_names", count, names.size());
    std::set<std::string> seen;
    const auto claim = [&](const std::string& name) {
        if (!is_identifier(name)) refuse("the name \"{}\" is not a C identifier", name);
        if (!seen.insert(name).second) refuse("the name \"{}\" is given twice", name);
    };
    for (const std::string& name : names) claim(name);
    for (const auto& parameter : descriptor.parameters) claim(parameter.first);
    return names;
}

} // namespace

std::string output_name(const std::string& id, size_t index) {
    return index == 0 ? id : fmt::format("{}:{}", id, index);
}

std::shared_ptr<const constant> make_constant(const layout& declared, const blob& values) {
    const layout described = resolve_layout(declared, {});
    if (values.size() != dense_bytes(described)) {
        refuse("{} takes {} bytes of values, got {}", to_string(described), dense_bytes(described), values.size());
    }
    const digest identity = hasher().add(to_string(described)).add(digest::of(values.text())).result();
    return std::make_shared<const constant>(constant{described, values, identity});
}

void lowering::begin(const std::string& id, size_t device, std::vector<bool> is_graph_output) {
    id_ = id;
    device_ = device;
    preferred_ = nullptr;
    is_graph_output_ = std::move(is_graph_output);
}

layout lowering::requested(const layout& wanted, value_id source) const {
    const layout& current = graph_.values[source].layout;
    return requested_layout(wanted, current, {&setup_.dimensions, {&current, 1}});
}

int64_t lowering::evaluate(const expr& expression, const value_list& inputs) const {
    if (expression.is_number()) return expression.value();
    const std::vector<layout> seen = graph_.layouts(inputs);
    return core::evaluate(expression, {&setup_.dimensions, seen});
}

std::vector<int64_t> lowering::evaluate(const expr_list& expressions, const value_list& inputs) const {
    std::vector<int64_t> results;
    for (const expr& expression : expressions) results.push_back(evaluate(expression, inputs));
    return results;
}

std::shared_ptr<const constant> lowering::require_known(value_id id, std::string_view what) const {
    if (auto data = known(id)) return data;
    std::set<value_id> sources{id};
    for (auto op = graph_.operations.rbegin(); op != graph_.operations.rend(); ++op) {
        const auto is_source = [&](value_id output) { return sources.contains(output); };
        if (std::any_of(op->outputs.begin(), op->outputs.end(), is_source))
            sources.insert(op->inputs.begin(), op->inputs.end());
    }
    values_needed needed;
    for (const value_id input : graph_.inputs) {
        if (!sources.contains(input)) continue;
        if (layout_of(input).count() > max_specialising_count) {
            fail(status::unsupported,
                 "{} must be known before the run, but depends on the values of the input \"{}\", which has more than "
                 "{} elements",
                 what, graph_.values[input].name, max_specialising_count);
        }
        needed.inputs.push_back(input);
    }
    if (!needed.inputs.empty()) throw needed;
    fail(status::unsupported, "{} must be known before the run, but \"{}\" is only worked out on the device", what,
         graph_.values[id].name);
}

value_id lowering::add_input(const layout& described) {
    graph_.values.push_back({id_, described});
    return graph_.values.size() - 1;
}

value_id lowering::add(std::shared_ptr<const constant> data) {
    graph_.values.push_back({id_, data->layout, device_, data});
    return graph_.values.size() - 1;
}

value_id lowering::on_device(value_id source) {
    if (graph_.values[source].device == device_) return source;
    const auto [copy, is_new] = copies_.try_emplace({source, device_}, graph_.values.size());
    if (!is_new) return copy->second;
    value moved = graph_.values[source];
    moved.device = device_;
    if (!moved.data)
        graph_.operations.push_back({{id_}, device_, {source}, {copy->second}, transfer{moved.layout.bytes()}});
    graph_.values.push_back(std::move(moved));
    return copy->second;
}

value_list lowering::add_operation(value_list inputs, const std::vector<layout>& outputs,
                                   decltype(operation::body) body) {
    for (value_id& input : inputs) input = on_device(input);
    value_list results;
    for (const layout& described : outputs) {
        graph_.values.push_back({output_name(id_, results.size()), described, device_});
        results.push_back(graph_.values.size() - 1);
    }
    graph_.operations.push_back({{id_}, device_, std::move(inputs), results, std::move(body)});
    return results;
}

layout lowering::resolve_output(size_t index, const layout& declared, const expression_scope& scope) const {
    const bool is_io = index < is_graph_output_.size() && is_graph_output_[index];
    try {
        return resolve_layout(declared, scope,
                              is_io ? setup_.defaults.io_data_type : setup_.defaults.intermediate_data_type);
    } catch (const error& failure) {
        fail(failure.code(), "output {}: {}", index, failure.what());
    }
}

value_list lowering::add(const custom_gpu_primitive& descriptor, value_list inputs) {
    std::vector<layout> seen = graph_.layouts(inputs);
    const expression_scope scope{&setup_.dimensions, seen, &descriptor.attributes};
    for (size_t i = 0; i < descriptor.input_layouts.size(); ++i) {
        const layout wanted = requested_layout(descriptor.input_layouts[i], seen[i], scope);
        if (wanted != seen[i]) inputs[i] = convert(inputs[i], wanted);
    }
    for (size_t i = 0; i < descriptor.input_layouts.size(); ++i) seen[i] = layout_of(inputs[i]);

    std::vector<layout> outputs = descriptor.output_layouts();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = resolve_output(i, outputs[i], scope);

    kernel_call call{descriptor};
    call.descriptor.input_layouts.clear();
    call.descriptor.set_output_layouts(outputs);
    expression_scope of_launch{&setup_.dimensions, seen, &descriptor.attributes, &device()};
    const named_integers tunables = specialise(call.descriptor, of_launch);
    of_launch.tunables = &tunables;
    evaluate_in_place(call.descriptor, of_launch);
    if (call.descriptor.lws.empty()) choose_local_size(call.descriptor);
    inputs.resize(inputs.size() - std::exchange(call.descriptor.shape_inputs, 0));
    call.descriptor.input.resize(inputs.size());
    if (descriptor.store_hook) call.epilogue.steps.push_back({id_, {}, {}, {}, {}, outputs.front().data_type});
    return add_operation(std::move(inputs), outputs, std::move(call));
}

value_list lowering::add_unit(const custom_gpu_primitive& descriptor, value_list inputs) {
    value_list results = add(descriptor, std::move(inputs));
    std::get<kernel_call>(graph_.operations.back().body).generated = true;
    return results;
}

value_list lowering::add(const custom_op& descriptor, value_list inputs) {
    if (descriptor.custom_op_id.empty()) fail(status::attribute_not_set, "custom_op_id is not set");
    custom_op resolved = descriptor;
    if (resolved.compute_data_type == data_type::unset) resolved.compute_data_type = setup_.defaults.compute_data_type;
    if (resolved.compute_data_type == data_type::unset) {
        fail(status::attribute_not_set, "compute_data_type is not set, on the node or in the graph's defaults");
    }
    auto implementation = setup_.operators->find(descriptor.custom_op_id);

    const std::vector<layout> seen = graph_.layouts(inputs);
    const expression_scope scope{&setup_.dimensions, seen};
    std::vector<layout>& outputs = resolved.output_layouts;
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i].source == shape_source::like_input) outputs[i] = resolve_output(i, outputs[i], scope);
        for (expr& size : outputs[i].shape) size = core::evaluate(size, scope);
    }
    outputs = operator_caller(implementation, resolved, seen, device().backend).infer();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = resolve_output(i, outputs[i], scope);
    return add_operation(std::move(inputs), outputs, host_call{resolved, std::move(implementation), seen});
}

value_id lowering::add(const elementwise& descriptor, value_list inputs) {
    const expr_list shape = broadcast_shape(graph_.layouts(inputs));
    const auto leader = std::find_if(inputs.begin(), inputs.end(), [&](value_id id) {
        return !graph_.values[id].data && graph_.values[id].layout.shape == shape;
    });
    const axis_order order = leader != inputs.end() ? layout_of(*leader).order : axis_order();
    return add(descriptor, std::move(inputs), order, {});
}

value_id lowering::add(const elementwise& descriptor, value_list inputs, const axis_order& order,
                       const padding& margins) {
    if (inputs.empty()) refuse("it needs at least one input");
    const std::vector<layout> seen = graph_.layouts(inputs);
    const data_type type = descriptor.data_type != data_type::unset ? descriptor.data_type : seen.front().data_type;
    snippet step{id_, descriptor.expression, snippet_input_names(descriptor, inputs.size()),
                 {},  descriptor.parameters, type};
    for (size_t i = 0; i < inputs.size(); ++i) step.operands.push_back({false, i});
    const layout result = normalised({type, broadcast_shape(seen), order, margins});
    return add_operation(std::move(inputs), {result}, snippet_group{{std::move(step)}}).front();
}

value_id lowering::convert(value_id source, const layout& target) {
    const bool saturates = is_floating(layout_of(source).data_type) && !is_floating(target.data_type) &&
                           target.data_type != data_type::boolean;
    const std::string code = saturates ? fmt::format("clgraft_saturate_{}(x0)", to_string(target.data_type)) : "x0";
    return add(elementwise(id_, {}, code, target.data_type), {source}, target.order, target.padding);
}

} // namespace clgraft::core
