#include "model_builder.hpp"

using namespace clgraft;

namespace test {
namespace {

void describe(schema::ValueInfoProto& target, const std::string& name, const std::optional<expr_list>& shape,
              int type) {
    target.set_name(name);
    auto& described = *target.mutable_type()->mutable_tensor_type();
    described.set_elem_type(type);
    if (!shape) return;
    auto& sizes = *described.mutable_shape();
    for (const expr& size : *shape) {
        auto& added = *sizes.add_dim();
        if (!size.is_number()) added.set_dim_param(size.text());
        if (size.is_number() && size.value() >= 0) added.set_dim_value(size.value());
    }
}

} // namespace

void set_attribute(schema::AttributeProto& target, const std::string& name, const attribute& value) {
    target.set_name(name);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
        target.set_type(schema::AttributeProto::INT);
        target.set_i(*integer);
    } else if (const auto* real = std::get_if<double>(&value)) {
        target.set_type(schema::AttributeProto::FLOAT);
        target.set_f(static_cast<float>(*real));
    } else if (const auto* text = std::get_if<std::string>(&value)) {
        if (text->starts_with('@')) return target.set_ref_attr_name(text->substr(1));
        target.set_type(schema::AttributeProto::STRING);
        target.set_s(*text);
    } else if (const auto* list = std::get_if<integers>(&value)) {
        target.set_type(schema::AttributeProto::INTS);
        for (const int64_t item : *list) target.add_ints(item);
    } else {
        target.set_type(schema::AttributeProto::FLOATS);
        for (const double item : std::get<reals>(value)) target.add_floats(static_cast<float>(item));
    }
}

void set_node(schema::NodeProto& node, const std::string& type, const names& inputs, const names& outputs,
              const attributes& given) {
    const size_t split = type.find("::");
    if (split != std::string::npos) node.set_domain(type.substr(0, split));
    node.set_op_type(split != std::string::npos ? type.substr(split + 2) : type);
    for (const std::string& name : inputs) node.add_input(name);
    for (const std::string& name : outputs) node.add_output(name);
    for (const auto& [name, value] : given) set_attribute(*node.add_attribute(), name, value);
}

void set_tensor(schema::TensorProto& target, const integers& shape, const floats& values) {
    target.set_data_type(schema::TensorProto::FLOAT);
    for (const int64_t size : shape) target.add_dims(size);
    target.set_raw_data(std::string(blob::copy_of(values).text()));
}

model_builder::model_builder(int64_t opset) {
    proto.set_ir_version(8);
    for (const std::string domain : {"", "my", "custom.ops"}) {
        auto& added = *proto.add_opset_import();
        added.set_domain(domain);
        added.set_version(domain.empty() ? opset : 1);
    }
}

std::string model_builder::input(const std::string& name, const expr_list& shape, int type) {
    describe(*graph().add_input(), name, shape, type);
    return name;
}

void model_builder::output(const std::string& name, const std::optional<expr_list>& shape) {
    describe(*graph().add_output(), name, shape, schema::TensorProto::FLOAT);
}

schema::TensorProto& model_builder::initializer(const std::string& name, const integers& shape, const floats& values) {
    schema::TensorProto& added = *graph().add_initializer();
    added.set_name(name);
    set_tensor(added, shape, values);
    return added;
}

schema::NodeProto& model_builder::node(const std::string& type, const names& inputs, const names& outputs,
                                       const attributes& given) {
    schema::NodeProto& added = *graph().add_node();
    set_node(added, type, inputs, outputs, given);
    return added;
}

std::string model_builder::op(const std::string& type, const names& inputs, const attributes& given) {
    return node(type, inputs, {"t" + std::to_string(graph().node_size())}, given).output(0);
}

std::string model_builder::constant(const integers& shape, const floats& values) {
    return initializer("w" + std::to_string(graph().initializer_size()), shape, values).name();
}

topology model_builder::load(const onnx_options& options) const {
    const std::string serialised = bytes();
    return onnx_from_bytes(std::as_bytes(std::span(serialised)), options);
}

void model_builder::check_refused(const names& words, const onnx_options& options, status code) const {
    check_fails([&] { load(options); }, words, code);
}

noting_options::noting_options() {
    notice_user_data = &notices;
    on_notice = [](void* text, const char* message) { static_cast<std::string*>(text)->append(message).append("\n"); };
}

size_t count_kind(const topology& graph, const std::string& kind) {
    size_t count = 0;
    for (const any_primitive& item : graph.nodes()) {
        const auto* generic = std::get_if<primitive>(&item);
        count += (generic != nullptr ? generic->kind : "custom_gpu_primitive") == kind ? 1 : 0;
    }
    return count;
}

names ids_of(const topology& graph) {
    names ids;
    for (const any_primitive& item : graph.nodes())
        ids.push_back(std::visit([](const auto& held) { return held.id; }, item));
    return ids;
}

floats run_on(const topology& graph, const expr_list& shape, const floats& x) {
    return run(graph, {{"x", tensor(f32(shape), x)}}).begin()->second.read<float>();
}

} // namespace test
