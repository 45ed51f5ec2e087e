#include "onnx/facts.hpp"

#include <numeric>

namespace clgraft::formats::onnx {
namespace {

/// `types` has a space before and after each.
bool is_among(const node& item, std::string_view types) { return types.find(" " + item.type + " ") != types.npos; }

constexpr std::string_view comparisons = " Equal Less LessOrEqual Greater GreaterOrEqual ";
constexpr std::string_view arithmetic = " Add Sub Mul Div Pow Mod Min Max Sum Mean And Or Xor Where ";
constexpr std::string_view keeping_rank =
    " Abs Neg Exp Log Sqrt Reciprocal Erf Sin Cos Tanh Floor Ceil Round Sign Not Relu LeakyRelu PRelu Elu Selu Sigmoid "
    "HardSigmoid HardSwish Softplus Mish Gelu Clip IsNaN IsInf Cast CastLike Conv ConvTranspose MaxPool AveragePool "
    "GlobalAveragePool GlobalMaxPool BatchNormalization InstanceNormalization GroupNormalization LayerNormalization "
    "RMSNormalization LRN Softmax LogSoftmax CumSum Transpose Concat Split Slice GatherElements Tile Pad Resize "
    "DepthToSpace SpaceToDepth Trilu Identity Dropout ";

facts facts_of(const layout& described) {
    facts result{described.data_type, described.rank()};
    if (described.rank() == 1 && described.shape[0].is_number()) result.length = described.shape[0].value();
    return result;
}

/// Unknown if either is, or if the result would be negative.
template <class Combine>
std::optional<size_t> combined(std::optional<size_t> a, std::optional<size_t> b, Combine combine) {
    if (!a || !b) return {};
    const int64_t result = combine(static_cast<int64_t>(*a), static_cast<int64_t>(*b));
    return result >= 0 ? std::optional(static_cast<size_t>(result)) : std::nullopt;
}

int64_t larger(int64_t a, int64_t b) { return std::max(a, b); }

} // namespace

fact_table::fact_table(const model& source) : source_(source) {
    for (const auto& [name, declared] : source.inputs) known_[name] = facts_of(declared);
    for (const auto& [name, held] : source.constants) known_[name] = facts_of(held.layout);
}

facts fact_table::of(const std::string& name) const {
    const auto found = known_.find(name);
    facts result = found != known_.end() ? found->second : facts();
    if (const auto declared = source_.declared.find(name); declared != source_.declared.end()) {
        const declaration& said = declared->second;
        if (result.type == data_type::unset) result.type = said.type;
        if (!result.rank && said.shape) result.rank = said.shape->size();
    }
    return result;
}

facts fact_table::input(const node& item, size_t index) const {
    return index < item.inputs.size() ? of(item.inputs[index]) : facts();
}

std::optional<size_t> fact_table::axis_count(const node& item) const {
    const auto* axes = item.find<std::vector<int64_t>>("axes");
    return axes != nullptr ? axes->size() : input(item, 1).length;
}

data_type fact_table::type_of(const node& item) const {
    if (is_among(item, comparisons) || is_among(item, " IsNaN IsInf ")) return data_type::boolean;
    if (is_among(item, " Shape Size ArgMax ArgMin ")) return data_type::i64;
    if (is_among(item, " Where CastLike RMSNormalization ")) return input(item, 1).type;
    if (item.type == "Cast") return type_from_code(item.value_or("to", int64_t{0}));
    if (item.type != "ConstantOfShape") return input(item, 0).type;
    const auto value = item.attributes.find("value");
    return value == item.attributes.end() ? data_type::f32 : value->second.tensor_layout.value_or(layout()).data_type;
}

std::optional<size_t> fact_table::rank_of(const node& item) const {
    const std::optional<size_t> first = input(item, 0).rank;
    const facts second = input(item, 1);
    if (is_among(item, keeping_rank)) return first;
    if (is_among(item, arithmetic) || is_among(item, comparisons)) {
        std::optional<size_t> rank = 0;
        for (const std::string& name : item.inputs) rank = combined(rank, of(name).rank, larger);
        return rank;
    }
    if (item.type.starts_with("Reduce") || item.type.starts_with("Arg")) {
        if (item.value_or("keepdims", int64_t{1}) != 0) return first;
        const std::optional<size_t> reduced = item.type.starts_with("Arg") ? 1 : axis_count(item);
        return reduced != 0U ? combined(first, reduced, std::minus()) : std::nullopt;
    }
    if (item.type == "MatMul")
        return combined(first, second.rank,
                        [](int64_t a, int64_t b) { return larger(a, b) - (a == 1 || b == 1 ? 1 : 0); });
    if (item.type == "Gather") return combined(first, second.rank, [](int64_t a, int64_t b) { return a + b - 1; });
    if (item.type == "Unsqueeze") return combined(first, axis_count(item), std::plus());
    if (item.type == "Squeeze" && axis_count(item) != 0U) return combined(first, axis_count(item), std::minus());
    if (item.type == "Expand") return combined(first, second.length, larger);
    if (item.type == "Reshape") return second.length;
    if (item.type == "ConstantOfShape") return input(item, 0).length;
    // From this opset on, Gemm takes batches.
    if (item.type == "Gemm" && item.opset >= 29) return first;
    if (is_among(item, " Gemm Flatten ")) return 2;
    if (is_among(item, " Shape Range ")) return 1;
    return {};
}

std::optional<size_t> fact_table::length_of(const node& item) const {
    if (is_among(item, " Identity Cast ")) return input(item, 0).length;
    if (item.type == "Shape" && item.attributes.empty()) return input(item, 0).rank;
    if (is_among(item, " Unsqueeze Reshape ") && input(item, 0).rank == 0U) return 1;
    if (item.type != "Concat") return {};
    std::optional<size_t> length = 0;
    for (const std::string& name : item.inputs) length = combined(length, of(name).length, std::plus());
    return length;
}

void fact_table::visit(const node& item) {
    if (!item.is(item.type) || item.outputs.empty()) return;
    const std::optional<size_t> rank = rank_of(item);
    const facts found{type_of(item), rank, rank == 1U ? length_of(item) : std::nullopt};
    for (size_t i = 0; i < (item.type == "Split" ? item.outputs.size() : 1); ++i) {
        if (!item.outputs[i].empty()) known_[item.outputs[i]] = found;
    }
}

} // namespace clgraft::formats::onnx
