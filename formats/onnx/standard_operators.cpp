#include "onnx/standard_operators.hpp"

#include "onnx/operators/kinds.hpp"
#include "onnx/passes.hpp"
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
    return primitives::is_onnx_operator(with_built_in_shapes(source).type) ||
           is_one_of_types(source, " AffineGrid BlackmanWindow CenterCropPad Col2Im Compress ConvInteger DFT "
                                   "DeformConv Det Einsum GRU GridSample HammingWindow HannWindow LSTM MatMulInteger "
                                   "MaxRoiPool MaxUnpool MelWeightMatrix Multinomial NegativeLogLikelihoodLoss "
                                   "NonMaxSuppression NonZero OneHot QLinearConv QLinearMatMul RNN RandomNormal "
                                   "RandomUniform RoiAlign STFT SoftmaxCrossEntropyLoss TopK Unique ");
}

node with_built_in_shapes(node source) {
    source.bound = nullptr;
    const auto become = [&](std::string_view types, const char* twin, const char* own_attribute = "") {
        if (!is_one_of_types(source, types)) return;
        source.type = twin;
        source.attributes.erase(own_attribute);
    };
    if (is_one_of_types(source, " Upsample ") && source.opset == 9) source.opset = 10;
    become(" Upsample ", "Resize");
    become(" GlobalLpPool ", "GlobalMaxPool", "p");
    become(" LpPool ", "MaxPool", "p");
    become(" ReduceL1 ReduceLogSum ReduceLogSumExp ReduceSumSquare ", "ReduceProd");
    become(" BitShift BitwiseAnd BitwiseOr BitwiseXor ", "Add", "direction");
    return source;
}

std::map<std::string, attribute> omitted_defaults(const node& source) {
    std::map<std::string, attribute> values;
    if (!source.domain.empty()) return values;
    if (is_one_of_types(source, " Celu Swish ThresholdedRelu ")) values = {{"alpha", 1.0}};
    if (is_one_of_types(source, " Shrink ")) values = {{"bias", 0.0}, {"lambd", 0.5}};
    if (is_one_of_types(source, " GlobalLpPool LpNormalization LpPool ")) values = {{"p", int64_t{2}}};
    if (is_one_of_types(source, " Hardmax LogSoftmax Softmax ")) values["axis"] = int64_t{source.opset < 13 ? 1 : -1};
    if (is_one_of_types(source, " LpNormalization ")) values["axis"] = int64_t{-1};
    if (is_one_of_types(source, " Clip ")) {
        constexpr double most = std::numeric_limits<float>::max();
        if (source.inputs.size() < 2 || source.inputs[1].empty()) values["min"] = -most;
        if (source.inputs.size() < 3) values["max"] = most;
    } else if (const auto* kind = primitives::find_onnx_kind("onnx." + with_built_in_shapes(source).type)) {
        for (const primitives::field& item : kind->fields) {
            // Leaving these out means something that no number stands for.
            const bool has_none = item.name == "seed" || item.name == "end" || item.name == "num_outputs";
            if (!has_none && !is_node_setting(item.name) && item.default_value.index() <= CLGRAFT_ATTRIBUTE_REAL)
                values.emplace(item.name, item.default_value);
        }
    }
    std::erase_if(values, [&](const auto& item) { return source.attributes.contains(item.first); });
    return values;
}

} // namespace clgraft::formats::onnx
