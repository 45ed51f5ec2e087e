#include "onnx/standard_operators.hpp"

#include "onnx/binding.hpp"
#include "onnx/operators/kinds.hpp"
#include "table.hpp"

namespace clgraft::formats::onnx {
namespace {

/// `types` has a space before and after each.
bool is_one_of_types(const node& source, std::string_view types) {
    return source.domain.empty() && types.find(" " + source.type + " ") != types.npos;
}

} // namespace

bool keeps_its_input_shape(const node& source) {
    return is_one_of_types(
        source,
        " Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BitwiseNot Ceil Celu Clip Cos Cosh CumSum Dropout "
        "Elu Erf Exp Floor Gelu GroupNormalization HardSigmoid HardSwish Hardmax Identity InstanceNormalization LRN "
        "LayerNormalization LeakyRelu Log LogSoftmax LpNormalization MeanVarianceNormalization Mish Neg Not PRelu "
        "Reciprocal Relu ReverseSequence RotaryEmbedding Round Scatter ScatterElements ScatterND Selu Shrink Sigmoid "
        "Sign SimplifiedLayerNormalization Sin Sinh Softmax Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu "
        "Trilu ");
}

bool has_its_own_shape(const node& source) {
    if (!source.domain.empty() || keeps_its_input_shape(source)) return false;
    return primitives::is_onnx_operator(source.type) ||
           is_one_of_types(source, " DeformConv Det If Loop MaxRoiPool MaxUnpool MelWeightMatrix Scan ");
}

std::map<std::string, attribute> omitted_defaults(const node& source) {
    std::map<std::string, attribute> values;
    if (!source.domain.empty()) return values;
    if (is_one_of_types(source, " Hardmax LogSoftmax Softmax ")) values["axis"] = int64_t{source.opset < 13 ? 1 : -1};
    if (is_one_of_types(source, " DFT ")) values["axis"] = int64_t{source.opset < 20 ? 1 : -2};
    if (is_one_of_types(source, " Clip ")) {
        constexpr double most = std::numeric_limits<float>::max();
        if (source.inputs.size() < 2 || source.inputs[1].empty()) values["min"] = -most;
        if (source.inputs.size() < 3) values["max"] = most;
    } else if (const auto* kind = primitives::find_onnx_kind("onnx." + source.type)) {
        for (const primitives::field& item : kind->fields) {
            // Leaving these out means something that no number stands for.
            constexpr std::string_view without_default = " clip dtype end hidden_size ignore_index num_outputs seed ";
            const bool has_none = without_default.find(" " + item.name + " ") != without_default.npos ||
                                  (item.name == "k" && source.type == "TopK") ||
                                  (item.name == "axis" && is_one_of_types(source, " Compress Unique "));
            if (!has_none && !is_node_setting(item.name) && item.default_value.index() <= CLGRAFT_ATTRIBUTE_REAL)
                values.emplace(item.name, item.default_value);
        }
    }
    std::erase_if(values, [&](const auto& item) { return source.attributes.contains(item.first); });
    return values;
}

void mark_implied(node& target) {
    node bare{target.name, target.type, target.inputs, target.outputs, {}, target.opset, target.domain};
    std::map<std::string, attribute> defaults = omitted_defaults(bare);
    if (const auto* kind = primitives::find_onnx_kind("onnx." + target.full_type())) {
        for (const primitives::field& item : kind->fields) {
            if (!target.domain.empty() || item.default_value.index() > CLGRAFT_ATTRIBUTE_REAL)
                defaults.emplace(item.name, item.default_value);
        }
    }
    for (auto& [name, item] : target.attributes)
        item.is_implied = defaults.contains(name) && is_same_value(defaults.at(name), item.value);
}

} // namespace clgraft::formats::onnx
