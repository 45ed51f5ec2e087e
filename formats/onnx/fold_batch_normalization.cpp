#include "onnx/graph_editor.hpp"
#include "onnx/passes.hpp"

namespace clgraft::formats::onnx {
namespace {

/// The elements of a constant vector of `count` floats; otherwise none.
std::vector<double> channel_values(const graph_editor& graph, const std::string& name, int64_t count) {
    const tensor* held = graph.constant(name);
    if (held == nullptr || held->layout != layout(data_type::f32, {count})) return {};
    return elements_of(*held, static_cast<size_t>(count));
}

void fold(graph_editor& graph, node& normalization) {
    if (!is_plain(normalization, "BatchNormalization", 5, {"epsilon", "momentum", "training_mode"}) ||
        normalization.value_or("training_mode", int64_t{0}) != 0) {
        return;
    }
    node* convolution = graph.writer(normalization.inputs[0]);
    if (convolution == nullptr || !convolution->is("Conv") ||
        convolution->outputs != std::vector{normalization.inputs[0]} || convolution->inputs.size() < 2 ||
        !graph.is_private(*convolution, {&normalization})) {
        return;
    }
    // Scaled weights of f16 would round again, and could overflow.
    const tensor* weights = graph.constant(convolution->inputs[1]);
    if (weights == nullptr || weights->layout.data_type != data_type::f32 || weights->layout.rank() < 3) return;

    const int64_t channels = weights->layout.shape[0].value();
    std::vector<std::vector<double>> given;
    for (size_t i = 1; i < 5; ++i) given.push_back(channel_values(graph, normalization.inputs[i], channels));
    given.push_back(convolution->inputs.size() > 2 ? channel_values(graph, convolution->inputs[2], channels)
                                                   : std::vector<double>(given[0].size()));
    if (std::any_of(given.begin(), given.end(), [](const auto& values) { return values.empty(); })) return;

    const auto& [scale, shift, mean, variance, bias] = std::tie(given[0], given[1], given[2], given[3], given[4]);
    const double epsilon = normalization.value_or("epsilon", double{1e-5F});
    std::vector<float> factors;
    std::vector<float> biases;
    for (size_t c = 0; c < scale.size(); ++c) {
        const double factor = scale[c] / std::sqrt(variance[c] + epsilon);
        factors.push_back(static_cast<float>(factor));
        biases.push_back(static_cast<float>((bias[c] - mean[c]) * factor + shift[c]));
        if (!std::isfinite(factors.back()) || !std::isfinite(biases.back())) return;
    }

    std::vector<int64_t> column(weights->layout.rank(), 1);
    column[0] = channels;
    const std::string& name = normalization.name;
    const std::string factor = graph.add_constant(name + "/factor", {{data_type::f32, column}, blob::copy_of(factors)});
    convolution->inputs.resize(std::max<size_t>(convolution->inputs.size(), 3));
    convolution->inputs[1] =
        graph.add_before(*convolution, added_node(name + "/weights", "Mul", {convolution->inputs[1], factor}));
    convolution->inputs[2] = graph.add_constant(name + "/bias", {{data_type::f32, {channels}}, blob::copy_of(biases)});
    convolution->outputs = std::exchange(normalization.outputs, {});
}

} // namespace

void fold_batch_normalization(model& target) {
    graph_editor graph(target);
    for (node& item : graph.nodes()) fold(graph, item);
    graph.finish();
}

} // namespace clgraft::formats::onnx
