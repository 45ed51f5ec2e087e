#include "ir/errors.hpp"
#include "onnx/passes.hpp"

namespace clgraft::formats::onnx {

using core::refuse;

translation translate_operator(const node& source) {
    if (source.opset == 0)
        refuse("the model imports no opset of {}", source.domain.empty() ? "ONNX's operators" : source.domain);
    primitive made{{}, "onnx." + source.full_type(), {}};
    std::vector<std::string> inputs;
    std::vector<int64_t> absent;
    for (size_t i = 0; i < source.inputs.size(); ++i) {
        if (source.inputs[i].empty()) {
            absent.push_back(static_cast<int64_t>(i));
        } else {
            inputs.push_back(source.inputs[i]);
        }
    }
    for (const auto& [name, item] : source.attributes) {
        if (!item.problem.empty()) core::fail(status::unsupported, "the attribute \"{}\" {}", name, item.problem);
        if (!item.reference.empty()) refuse("the attribute \"{}\" refers to a function's, outside any function", name);
        // This operator's own attribute has the name of one that all nodes have.
        if (name == "opset" && source.type == "QLinearSoftmax") {
            made.attributes["softmax_opset"] = item.value;
            continue;
        }
        if (is_node_setting(name)) refuse("{} has no attribute \"{}\"", source.type, name);
        made.attributes[name] = item.value;
        if (item.tensor_layout) made.attributes[name + "_layout"] = *item.tensor_layout;
    }
    made.attributes["opset"] = source.opset;
    made.attributes["output_count"] = static_cast<int64_t>(source.outputs.size());
    if (!absent.empty()) made.attributes["absent_inputs"] = absent;
    std::vector<int64_t> unnamed;
    for (size_t i = 0; i < source.outputs.size(); ++i) {
        if (source.outputs[i].empty()) unnamed.push_back(static_cast<int64_t>(i));
    }
    if (!unnamed.empty()) made.attributes["absent_outputs"] = unnamed;
    return {std::move(made), std::move(inputs)};
}

bool is_accepted(const node& source) try {
    translation tried = translate_operator(source);
    auto& described = std::get<primitive>(tried.described);
    described.id = source.name;
    described.input = tried.inputs;
    make_node(described);
    return true;
} catch (const error&) {
    return false;
}

} // namespace clgraft::formats::onnx
