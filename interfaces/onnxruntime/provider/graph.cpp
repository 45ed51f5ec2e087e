#include "graph.hpp"

#include "descriptor.hpp"

#include <onnx_schema.pb.h>

namespace clgraft::ort {
namespace {

namespace schema = onnx_schema;
using value_list = std::vector<const OrtValueInfo*>;

constexpr size_t max_rank = 8;

/// Calls a function for the length of a list, and then another for its items.
template <class Item, class Count, class Fill, class Owner>
std::vector<const Item*> list_of(const ort_api& api, Count OrtApi::*count, Fill OrtApi::*fill, const Owner* owner) {
    std::vector<const Item*> items(api.query<size_t>(count, owner));
    if (!items.empty()) api.check((api.operator->()->*fill)(owner, items.data(), items.size()));
    return items;
}

void declare(schema::ValueInfoProto& target, const std::string& name, const layout& described) {
    target.set_name(name);
    schema::TypeProto::Tensor& type = *target.mutable_type()->mutable_tensor_type();
    type.set_elem_type(to_onnx(described.data_type));
    if (described.source != shape_source::given) return;
    schema::TensorShapeProto& shape = *type.mutable_shape();
    for (const expr& size : described.shape)
        size.is_number() ? shape.add_dim()->set_dim_value(size.value()) : shape.add_dim()->set_dim_param(size.text());
}

class graph_reader {
public:
    explicit graph_reader(const ort_api& api) : api_(api) {}

    std::pair<graph, written_model> read(const OrtGraph* source) {
        schema::ModelProto model;
        schema::GraphProto& target = *model.mutable_graph();
        std::map<std::string, const OrtValueInfo*> needed;
        std::set<std::string> made;
        for (const OrtNode* item : nodes_of(api_, source)) {
            const graph_node& added = read_node(item, needed);
            if (added.is_assigned) continue;
            write_node(item, target);
            made.insert(added.outputs.begin(), added.outputs.end());
        }
        if (made.empty()) return {std::move(graph_), written_model()};
        for (const auto& [name, value] : needed) {
            if (!made.contains(name)) write_source(value, target);
        }
        for (const OrtValueInfo* value : graph_outputs(source)) graph_.outputs.insert(name_of(api_, value));
        std::set<std::string> wanted = graph_.outputs;
        for (const graph_node& item : graph_.nodes) {
            if (item.is_assigned) wanted.insert(item.inputs.begin(), item.inputs.end());
        }
        std::erase_if(wanted, [&](const std::string& name) { return !made.contains(name); });
        // A model needs an output.
        if (wanted.empty()) wanted.insert(*made.begin());
        for (const std::string& name : wanted) target.add_output()->set_name(name);
        write_opsets(source, model);
        if (!model.SerializeToString(&written_.bytes)) refuse("the graph takes over 2 GiB without its weights");
        return {std::move(graph_), std::move(written_)};
    }

private:
    value_list graph_outputs(const OrtGraph* source) const {
        return list_of<OrtValueInfo>(api_, &OrtApi::Graph_GetNumOutputs, &OrtApi::Graph_GetOutputs, source);
    }

    bool is_constant(const OrtValueInfo* value) const {
        return api_.query<bool>(&OrtApi::ValueInfo_IsConstantInitializer, value);
    }

    std::string node_name(const OrtNode* item) const {
        std::string name = api_.query<const char*>(&OrtApi::Node_GetName, item);
        for (const OrtValueInfo* value : outputs_of(api_, item)) name = name.empty() ? name_of(api_, value) : name;
        return name;
    }

    /// Lays it to the node of the graph that is being read.
    void note_problem(const std::string& problem) {
        if (graph_.nodes.back().problem.empty()) graph_.nodes.back().problem = problem;
    }

    /// The type is unset for all but the tensors that clgraft can hold.
    layout describe(const OrtValueInfo* value) const {
        const OrtTypeInfo* type = nullptr;
        if (!api_.succeeded(api_->GetValueInfoTypeInfo(value, &type)) || type == nullptr ||
            api_.query<ONNXType>(&OrtApi::GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR)
            return {};
        const auto* info = api_.query<const OrtTensorTypeAndShapeInfo*>(&OrtApi::CastTypeInfoToTensorInfo, type);
        layout result = layout::unshaped(api_.type_of(info));
        if (result.data_type == data_type::unset || !api_->TensorTypeAndShape_HasShape(info)) return result;
        const std::vector<int64_t> sizes = api_.dims_of(info);
        if (sizes.size() > max_rank) return {};
        std::vector<const char*> names(sizes.size(), "");
        if (!sizes.empty()) api_.check(api_->GetSymbolicDimensions(info, names.data(), names.size()));
        result.source = shape_source::given;
        for (size_t axis = 0; axis < sizes.size(); ++axis)
            result.shape.push_back(sizes[axis] >= 0 ? expr(sizes[axis]) : *names[axis] != '\0' ? names[axis] : "?");
        return result;
    }

    layout checked(const OrtValueInfo* value) {
        layout described = describe(value);
        if (described.data_type == data_type::unset) {
            note_problem(fmt::format("\"{}\" is no tensor of one of the types {}, up to rank {}", name_of(api_, value),
                                     detail::data_type_names(), max_rank));
        }
        return described;
    }

    const graph_node& read_node(const OrtNode* item, std::map<std::string, const OrtValueInfo*>& needed) {
        graph_node& added = graph_.nodes.emplace_back(
            graph_node{item, node_name(item), api_.query<const char*>(&OrtApi::Node_GetOperatorType, item)});
        added.unit = graph_.nodes.size() - 1;
        added.is_assigned = has_provider(api_, item);
        const auto add = [&](const value_list& values, std::vector<std::string>& names) {
            for (const OrtValueInfo* value : values) {
                if (value == nullptr) continue;
                graph_.values[names.emplace_back(name_of(api_, value))] = checked(value);
                if (!added.is_assigned) needed.emplace(names.back(), value);
            }
        };
        add(inputs_of(api_, item), added.inputs);
        const value_list lent =
            list_of<OrtValueInfo>(api_, &OrtApi::Node_GetNumImplicitInputs, &OrtApi::Node_GetImplicitInputs, item);
        add(lent, added.inputs);
        added.lends_values = !std::ranges::all_of(lent, [&](const OrtValueInfo* value) { return is_constant(value); });
        add(outputs_of(api_, item), added.outputs);
        return added;
    }

    /// For a value that no node of the model gives.
    void write_source(const OrtValueInfo* value, schema::GraphProto& target) {
        const std::string name = name_of(api_, value);
        const layout& described = graph_.values.at(name);
        if (!is_constant(value) && api_.query<bool>(&OrtApi::ValueInfo_IsFromOuterScope, value))
            graph_.borrows_values = true;
        if (is_constant(value) && write_weight(value, target)) {
            graph_.constants.insert(name);
        } else if (described.source == shape_source::given) {
            declare(*target.add_input(), name, described);
        } else {
            // An input needs a rank. What an unknown operator gives does not.
            schema::NodeProto& unknown = *target.add_node();
            unknown.set_domain("clgraft.outside");
            unknown.set_op_type("Value");
            unknown.add_output(name);
            declare(*target.add_value_info(), name, described);
        }
    }

    /// The values are not written. Empty for a type that clgraft lacks.
    std::span<const std::byte> write_tensor(const OrtValue* source, schema::TensorProto& target) const {
        const auto info = api_.own(api_.query<OrtTensorTypeAndShapeInfo*>(&OrtApi::GetTensorTypeAndShape, source),
                                   &OrtApi::ReleaseTensorTypeAndShapeInfo);
        target.set_data_type(api_.query<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info.get()));
        for (const int64_t size : api_.dims_of(info.get())) target.add_dims(size);
        if (api_.type_of(info.get()) == data_type::unset) return {};
        return {static_cast<const std::byte*>(api_.data_of(source)), api_.layout_of(source).bytes()};
    }

    bool write_weight(const OrtValueInfo* value, schema::GraphProto& owner) {
        if (describe(value).data_type == data_type::unset) return false;
        const auto* source = api_.query<const OrtValue*>(&OrtApi::ValueInfo_GetInitializerValue, value);
        if (source == nullptr) return false;
        schema::TensorProto& target = *owner.add_initializer();
        target.set_name(name_of(api_, value));
        target.set_data_location(schema::TensorProto::EXTERNAL);
        schema::StringStringEntryProto& place = *target.add_external_data();
        place.set_key("location");
        place.set_value(std::to_string(written_.weights.size()));
        written_.weights.emplace(place.value(), write_tensor(source, target));
        return true;
    }

    template <class Item>
    std::vector<Item> items_of(const OrtOpAttr* source, OrtOpAttrType type) const {
        // Asking for the size fails, unless that is zero.
        size_t bytes = 0;
        api_.succeeded(api_->ReadOpAttr(source, type, nullptr, 0, &bytes));
        std::vector<Item> items(bytes / sizeof(Item));
        if (bytes != 0) api_.check(api_->ReadOpAttr(source, type, items.data(), bytes, &bytes));
        return items;
    }

    /// An attribute of another kind is left without one, which clgraft refuses.
    void write_attribute(const OrtOpAttr* source, schema::AttributeProto& target) const {
        using kinds = schema::AttributeProto;
        OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
        api_.succeeded(api_->OpAttr_GetType(source, &type));
        switch (type) {
        case ORT_OP_ATTR_INT: target.set_i(items_of<int64_t>(source, type).at(0)); return target.set_type(kinds::INT);
        case ORT_OP_ATTR_FLOAT: target.set_f(items_of<float>(source, type).at(0)); return target.set_type(kinds::FLOAT);
        case ORT_OP_ATTR_INTS:
            for (const int64_t item : items_of<int64_t>(source, type)) target.add_ints(item);
            return target.set_type(kinds::INTS);
        case ORT_OP_ATTR_FLOATS:
            for (const float item : items_of<float>(source, type)) target.add_floats(item);
            return target.set_type(kinds::FLOATS);
        case ORT_OP_ATTR_STRING: {
            const std::vector<char> text = items_of<char>(source, type);
            target.mutable_s()->assign(text.begin(), text.end());
            return target.set_type(kinds::STRING);
        }
        case ORT_OP_ATTR_STRINGS: {
            // Each item ends with a NUL. ONNX Runtime gives no count by which to tell that from one within an item.
            const std::vector<char> text = items_of<char>(source, type);
            for (auto next = text.begin(); next != text.end(); next += next != text.end() ? 1 : 0) {
                const auto first = std::exchange(next, std::find(next, text.end(), '\0'));
                target.add_strings()->append(first, next);
            }
            return target.set_type(kinds::STRINGS);
        }
        case ORT_OP_ATTR_TENSOR: {
            OrtValue* held = nullptr;
            if (!api_.succeeded(api_->OpAttr_GetTensorAttributeAsOrtValue(source, &held))) return;
            const auto owned = api_.own(held, &OrtApi::ReleaseValue);
            const std::span<const std::byte> values = write_tensor(held, *target.mutable_t());
            target.mutable_t()->mutable_raw_data()->append(reinterpret_cast<const char*>(values.data()), values.size());
            return target.set_type(kinds::TENSOR);
        }
        default: return;
        }
    }

    void write_node(const OrtNode* item, schema::GraphProto& owner) {
        schema::NodeProto& target = *owner.add_node();
        target.set_name(node_name(item));
        target.set_op_type(api_.query<const char*>(&OrtApi::Node_GetOperatorType, item));
        target.set_domain(api_.query<const char*>(&OrtApi::Node_GetDomain, item));
        for (const OrtValueInfo* value : inputs_of(api_, item)) target.add_input(name_of(api_, value));
        for (const OrtValueInfo* value : outputs_of(api_, item)) {
            target.add_output(name_of(api_, value));
            if (value != nullptr) declare(*owner.add_value_info(), name_of(api_, value), checked(value));
        }
        const std::map<std::string, const OrtGraph*> bodies = bodies_of(api_, item);
        const bool is_custom = target.domain() == CLGRAFT_ORT_DOMAIN;
        if (is_custom && (target.op_type() == "CustomGelu" || target.op_type() == "CustomKernel"))
            graph_.nodes.back().is_required = true;
        for (const OrtOpAttr* source :
             list_of<OrtOpAttr>(api_, &OrtApi::Node_GetNumAttributes, &OrtApi::Node_GetAttributes, item)) {
            schema::AttributeProto& added = *target.add_attribute();
            added.set_name(api_.query<const char*>(&OrtApi::OpAttr_GetName, source));
            if (const auto body = bodies.find(added.name()); body != bodies.end()) {
                added.set_type(schema::AttributeProto::GRAPH);
                write_body(body->second, *added.mutable_g());
                continue;
            }
            write_attribute(source, added);
            if (is_custom && target.op_type() == "CustomKernel" && added.name() == descriptor_attribute)
                written_.kernels.push_back({target.name(), added.s(), static_cast<size_t>(target.input_size())});
        }
    }

    void write_body(const OrtGraph* source, schema::GraphProto& target) {
        for (const OrtValueInfo* value :
             list_of<OrtValueInfo>(api_, &OrtApi::Graph_GetNumInputs, &OrtApi::Graph_GetInputs, source))
            declare(*target.add_input(), name_of(api_, value), checked(value));
        for (const OrtValueInfo* value :
             list_of<OrtValueInfo>(api_, &OrtApi::Graph_GetNumInitializers, &OrtApi::Graph_GetInitializers, source)) {
            if (api_.query<bool>(&OrtApi::ValueInfo_IsFromOuterScope, value) || write_weight(value, target)) continue;
            checked(value);
            target.add_initializer()->set_name(name_of(api_, value));
        }
        for (const OrtNode* item : nodes_of(api_, source)) {
            if (has_provider(api_, item)) note_problem("its body has been divided among the providers");
            write_node(item, target);
        }
        for (const OrtValueInfo* value : graph_outputs(source))
            declare(*target.add_output(), name_of(api_, value), checked(value));
    }

    void write_opsets(const OrtGraph* source, schema::ModelProto& model) const {
        std::vector<const char*> domains(api_.query<size_t>(&OrtApi::Graph_GetNumOperatorSets, source));
        std::vector<int64_t> versions(domains.size());
        api_.check(api_->Graph_GetOperatorSets(source, domains.data(), versions.data(), domains.size()));
        for (size_t i = 0; i < domains.size(); ++i) {
            schema::OperatorSetIdProto& added = *model.add_opset_import();
            added.set_domain(domains[i]);
            added.set_version(versions[i]);
        }
    }

    ort_api api_;
    graph graph_;
    written_model written_;
};

} // namespace

std::pair<graph, written_model> read_graph(const ort_api& api, const OrtGraph* source) {
    return graph_reader(api).read(source);
}

std::vector<const OrtNode*> nodes_of(const ort_api& api, const OrtGraph* source) {
    return list_of<OrtNode>(api, &OrtApi::Graph_GetNumNodes, &OrtApi::Graph_GetNodes, source);
}

bool has_provider(const ort_api& api, const OrtNode* item) {
    const char* name = api.query<const char*>(&OrtApi::Node_GetEpName, item);
    return name != nullptr && *name != '\0';
}

value_list inputs_of(const ort_api& api, const OrtNode* item) {
    return list_of<OrtValueInfo>(api, &OrtApi::Node_GetNumInputs, &OrtApi::Node_GetInputs, item);
}

value_list outputs_of(const ort_api& api, const OrtNode* item) {
    return list_of<OrtValueInfo>(api, &OrtApi::Node_GetNumOutputs, &OrtApi::Node_GetOutputs, item);
}

std::map<std::string, const OrtGraph*> bodies_of(const ort_api& api, const OrtNode* item) {
    std::vector<const OrtGraph*> graphs(api.query<size_t>(&OrtApi::Node_GetNumSubgraphs, item));
    std::vector<const char*> names(graphs.size());
    if (!graphs.empty()) api.check(api->Node_GetSubgraphs(item, graphs.data(), graphs.size(), names.data()));
    std::map<std::string, const OrtGraph*> bodies;
    for (size_t i = 0; i < graphs.size(); ++i) bodies[names[i]] = graphs[i];
    return bodies;
}

std::string name_of(const ort_api& api, const OrtValueInfo* value) {
    return value != nullptr ? api.query<const char*>(&OrtApi::GetValueInfoName, value) : "";
}

} // namespace clgraft::ort
