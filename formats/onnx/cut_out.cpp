#include "onnx/cut_out.hpp"

#include "ir/errors.hpp"
#include "onnx/binding.hpp"
#include "onnx/groups.hpp"

#include <onnx_schema.pb.h>

namespace clgraft::formats::onnx {
namespace {

void write_tensor(onnx_schema::TensorProto& target, const layout& described, const blob& values) {
    target.set_data_type(detail::row_of(described.data_type).onnx_code);
    for (const int64_t size : described.dims()) target.add_dims(size);
    target.set_raw_data(std::string(values.text()));
}

void write_attribute(onnx_schema::AttributeProto& target, const node_attribute& source) {
    using proto = onnx_schema::AttributeProto;
    const auto write = [&]<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, int64_t>) return target.set_i(value), proto::INT;
        if constexpr (std::is_same_v<Value, double>) return target.set_f(static_cast<float>(value)), proto::FLOAT;
        if constexpr (std::is_same_v<Value, std::string>) return target.set_s(value), proto::STRING;
        if constexpr (std::is_same_v<Value, std::vector<int64_t>>)
            return target.mutable_ints()->Add(value.begin(), value.end()), proto::INTS;
        if constexpr (std::is_same_v<Value, std::vector<double>>)
            return target.mutable_floats()->Add(value.begin(), value.end()), proto::FLOATS;
        if constexpr (std::is_same_v<Value, std::vector<std::string>>)
            return target.mutable_strings()->Add(value.begin(), value.end()), proto::STRINGS;
        if constexpr (std::is_same_v<Value, blob>)
            return write_tensor(*target.mutable_t(), source.tensor_layout.value_or(layout()), value), proto::TENSOR;
        return proto::UNDEFINED;
    };
    if (!source.problem.empty())
        core::fail(status::unsupported, "the attribute \"{}\" {}", target.name(), source.problem);
    target.set_type(std::visit(write, source.value));
}

void declare(onnx_schema::ValueInfoProto& target, const std::string& name, const layout& described) {
    target.set_name(name);
    auto& type = *target.mutable_type()->mutable_tensor_type();
    type.set_elem_type(detail::row_of(described.data_type).onnx_code);
    auto& shape = *type.mutable_shape();
    for (const expr& size : described.shape) {
        auto& axis = *shape.add_dim();
        if (size.is_number()) axis.set_dim_value(size.value());
        if (const auto named = core::dimension_name(size)) axis.set_dim_param(*named);
    }
}

} // namespace

small_model cut_out(const std::filesystem::path& path, const onnx_group& ends,
                    const std::map<std::string, layout>& layouts) {
    model source = read_model(path);
    flatten(source, is_built_in);
    add_taps(source, ends.outputs);
    tidy(source);
    const group found = group_finder(source).between(ends);

    small_model result;
    onnx_schema::ModelProto file;
    onnx_schema::GraphProto& graph = *file.mutable_graph();
    graph.set_name("group");
    std::set<std::string> declared;
    for (const std::string& name : ends.inputs) {
        if (!declared.insert(name).second) core::refuse("the group names \"{}\" twice", name);
        declare(*graph.add_input(), name, layouts.at(name));
    }
    for (const std::string& name : ends.outputs) declare(*graph.add_output(), name, layouts.at(name));
    std::map<std::string, int64_t> opsets;
    for (const size_t index : found.nodes) {
        const node& item = source.nodes[index];
        result.operators.push_back(item.full_type());
        if (item.origin == origin::model || !opsets.contains(item.domain)) opsets[item.domain] = item.opset;
        onnx_schema::NodeProto& written = *graph.add_node();
        written.set_name(item.name);
        written.set_op_type(item.type);
        written.set_domain(item.domain);
        written.mutable_input()->Add(item.inputs.begin(), item.inputs.end());
        written.mutable_output()->Add(item.outputs.begin(), item.outputs.end());
        for (const auto& [name, held] : item.attributes) {
            onnx_schema::AttributeProto& added = *written.add_attribute();
            added.set_name(name);
            write_attribute(added, held);
        }
        for (const std::string& name : item.inputs) {
            if (!source.constants.contains(name) || !declared.insert(name).second) continue;
            onnx_schema::TensorProto& added = *graph.add_initializer();
            added.set_name(name);
            write_tensor(added, source.constants.at(name).layout, source.constants.at(name).values);
        }
    }
    for (const auto& [domain, version] : opsets) {
        auto& imported = *file.add_opset_import();
        imported.set_domain(domain);
        imported.set_version(version);
    }
    file.set_ir_version(8);
    file.set_producer_name("clgraft");
    if (!file.SerializeToString(&result.bytes))
        core::refuse("the group's constants take more than an ONNX file can hold; name the large ones as inputs");
    return result;
}

} // namespace clgraft::formats::onnx
