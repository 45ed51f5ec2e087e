#include "ir/lowering.hpp"

#include "ir/paged_store.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/text.hpp"

#include <set>

namespace clgraft::core {
namespace {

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

void require_doubles(const device_info& device) {
    if (!device.supports_f64)
        fail(status::unsupported, "it computes in f64, and {} has no doubles (cl_khr_fp64)", device.name);
}

std::string output_name(const std::string& id, size_t index) {
    return index == 0 ? id : fmt::format("{}:{}", id, index);
}

std::shared_ptr<const constant> make_constant(const layout& declared, const blob& values) {
    const layout described = fixed_layout(declared);
    if (values.size() != dense_bytes(described)) {
        refuse("{} takes {} bytes of values, got {}", to_string(described), dense_bytes(described), values.size());
    }
    const digest identity = hasher().add(to_string(described)).add(digest::of(values.text())).result();
    release_pages(values.data(), values.size());
    return std::make_shared<const constant>(constant{described, values, identity});
}

void lowering::begin(const std::string& id, size_t device, std::vector<bool> is_graph_output) {
    id_ = id;
    device_ = device;
    preferred_ = nullptr;
    quoted_.clear();
    is_graph_output_ = std::move(is_graph_output);
}

tensor_layout lowering::own_layout_of(value_id id) const {
    tensor_layout own = layout_of(id);
    if (graph_.values[id].is_window) own.padding = {};
    return own;
}

tensor_layout lowering::requested(const layout& wanted, value_id source) const {
    const tensor_layout current = own_layout_of(source);
    return requested_layout(wanted, current, {&setup_.dimensions, {&current, 1}});
}

dim lowering::evaluate(const expr& expression, const value_list& inputs) const {
    if (expression.is_number()) return expression.value();
    const std::vector<tensor_layout> seen = graph_.layouts(inputs);
    return core::evaluate(expression, {.dimensions = &setup_.dimensions, .inputs = seen, .quoted = quoted_});
}

dim_list lowering::evaluate(const expr_list& expressions, const value_list& inputs) const {
    dim_list results;
    for (const expr& expression : expressions) results.push_back(evaluate(expression, inputs));
    return results;
}

expr_list lowering::quote(const dim_list& sizes) {
    expr_list quoted;
    for (const dim& size : sizes) {
        quoted.push_back(size.is_fixed() ? expr(size.value()) : expr(fmt::format("#{}", quoted_.size())));
        if (!size.is_fixed()) quoted_.push_back(size);
    }
    return quoted;
}

size_t lowering::as_rank(const dim& size) const {
    if (!size.has_value()) setup_.trace->note_guess(true);
    return static_cast<size_t>(size.value());
}

value_id lowering::add_input(const tensor_layout& described, std::optional<size_t> growing_axis) {
    graph_.values.push_back({.name = id_, .layout = described, .growing_axis = growing_axis});
    return graph_.values.size() - 1;
}

value_id lowering::once(const std::string& name, value_id source, const std::function<value_id()>& make) {
    const auto known = made_once_.find({name, source});
    return known != made_once_.end() ? known->second : made_once_[{name, source}] = make();
}

value_id lowering::on_device(value_id source) {
    if (graph_.values[source].device == device_) return source;
    const auto [copy, is_new] = copies_.try_emplace({source, device_}, graph_.values.size());
    if (!is_new) return copy->second;
    value moved = graph_.values[source];
    moved.device = device_;
    moved.growing_axis.reset();
    if (!moved.is_on_host()) graph_.operations.push_back({{id_}, device_, {source}, {copy->second}, transfer{}});
    graph_.values.push_back(std::move(moved));
    return copy->second;
}

value_list lowering::add_operation(value_list inputs, const std::vector<tensor_layout>& outputs,
                                   decltype(operation::body) body) {
    for (value_id& input : inputs) input = on_device(input);
    value_list results;
    for (const tensor_layout& described : outputs) {
        graph_.values.push_back({output_name(id_, results.size()), described, device_});
        results.push_back(graph_.values.size() - 1);
    }
    graph_.operations.push_back({{id_}, device_, std::move(inputs), results, std::move(body)});
    return results;
}

tensor_layout lowering::resolve_output(size_t index, const layout& declared, const expression_scope& scope) const {
    const bool is_io = index < is_graph_output_.size() && is_graph_output_[index];
    try {
        return resolve_layout(declared, scope,
                              is_io ? setup_.defaults.io_data_type : setup_.defaults.intermediate_data_type);
    } catch (const error& failure) {
        fail(failure.code(), "output {}: {}", index, failure.what());
    }
}

value_list lowering::add(typed_operator described, value_list inputs, const std::vector<tensor_layout>& outputs) {
    return add_operation(std::move(inputs), outputs, std::move(described));
}

value_list lowering::add_unit(kernel_call call, value_list inputs) {
    for (tensor_layout& described : call.outputs) described = normalised(std::move(described));
    call.generated = true;
    return add_call(std::move(call), std::move(inputs));
}

value_list lowering::add_call(kernel_call call, value_list inputs) {
    call.descriptor.input.resize(inputs.size());
    call.descriptor.output_layout = {};
    call.descriptor.extra_output_layouts.clear();
    if (call.descriptor.store_hook)
        call.epilogue.steps.push_back({id_, {}, {}, {}, {}, call.outputs.front().data_type});
    // A call is large, so it is moved only once.
    value_list results = add_operation(std::move(inputs), call.outputs, view{});
    graph_.operations.back().body = std::move(call);
    return results;
}

value_list lowering::add(const custom_op& descriptor, value_list inputs) {
    if (descriptor.custom_op_id.empty()) fail(status::attribute_not_set, "custom_op_id is not set");
    custom_op resolved = descriptor;
    if (resolved.compute_data_type == data_type::unset) resolved.compute_data_type = setup_.defaults.compute_data_type;
    if (resolved.compute_data_type == data_type::unset) {
        fail(status::attribute_not_set, "compute_data_type is not set, on the node or in the graph's defaults");
    }
    const std::vector<tensor_layout> seen = graph_.layouts(inputs);
    const expression_scope scope{&setup_.dimensions, seen};
    std::vector<layout>& outputs = resolved.output_layouts;
    const auto resolve_all = [&] {
        std::vector<tensor_layout> all;
        for (const layout& declared : outputs) all.push_back(resolve_output(all.size(), declared, scope));
        return all;
    };
    if (only_infers()) {
        // Only the implementation could say what the node leaves unset.
        const auto is_open = [](const layout& item) {
            return item.source == shape_source::unset ||
                   (item.source == shape_source::given && item.data_type == data_type::unset);
        };
        if (std::ranges::any_of(outputs, is_open)) throw not_inferable();
        return add(typed_operator(), std::move(inputs), resolve_all());
    }

    // The implementation sees numbers, so the plan is for these alone.
    auto implementation = setup_.operators->find(descriptor.custom_op_id);
    std::vector<layout> given;
    for (const tensor_layout& described : seen) given.push_back(described.value());
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i].source == shape_source::like_input) outputs[i] = resolve_output(i, outputs[i], scope).value();
        for (expr& size : outputs[i].shape) size = core::evaluate(size, scope).value();
    }
    outputs = operator_caller(implementation, resolved, given, device().backend).infer();
    const std::vector<tensor_layout> results = resolve_all();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = results[i].value();
    return add_operation(std::move(inputs), results, host_call{resolved, std::move(implementation), given});
}

value_id lowering::add(const elementwise& descriptor, value_list inputs) {
    const dim_list shape = broadcast_shape(graph_.layouts(inputs));
    // Where all are in logical order, it makes no difference which leads.
    const bool has_order =
        std::ranges::any_of(inputs, [&](value_id id) { return !graph_.values[id].layout.order.empty(); });
    const auto leader = std::ranges::find_if(
        inputs, [&](value_id id) { return has_order && !is_on_host(id) && graph_.values[id].layout.shape == shape; });
    const axis_order order = leader != inputs.end() ? layout_of(*leader).order : axis_order();
    return add(descriptor, std::move(inputs), order);
}

value_id lowering::add(const elementwise& descriptor, value_list inputs, const axis_order& order,
                       const tensor_layout::margins& padding) {
    if (inputs.empty()) refuse("it needs at least one input");
    const std::vector<tensor_layout> seen = graph_.layouts(inputs);
    const data_type type = descriptor.data_type != data_type::unset ? descriptor.data_type : seen.front().data_type;
    snippet step{id_, descriptor.expression, snippet_input_names(descriptor, inputs.size()),
                 {},  descriptor.parameters, type};
    for (size_t i = 0; i < inputs.size(); ++i) step.operands.push_back({false, i});
    tensor_layout result(type, broadcast_shape(seen), order);
    result.padding = padding;
    return add_operation(std::move(inputs), {normalised(std::move(result))}, snippet_group{{std::move(step)}}).front();
}

value_id lowering::convert(value_id source, const tensor_layout& target) {
    const bool saturates = is_floating(layout_of(source).data_type) && !is_floating(target.data_type) &&
                           target.data_type != data_type::boolean;
    const std::string code = saturates ? fmt::format("clgraft_saturate_{}{}(x0)",
                                                     layout_of(source).data_type == data_type::f64 ? "double_" : "",
                                                     to_string(target.data_type))
                                       : "x0";
    return add(elementwise(id_, {}, code, target.data_type), {source}, target.order, target.padding);
}

} // namespace clgraft::core
