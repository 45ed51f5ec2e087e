#include "rewrites/rewrites.hpp"

#include "host/evaluate.hpp"

#include <cmath>
#include <numbers>

namespace clgraft::primitives::rewrites {
namespace {

using replacement = std::optional<decltype(rewrite::replacement)>;

/// Whether a scale or a bias has the type of x, and spans its last `axes` axes and no others.
bool spans(const core::value& held, const core::value& x, size_t axes) {
    const dim_list& sizes = held.layout.shape;
    if (held.layout.data_type != x.layout.data_type || sizes.size() < axes) return false;
    const auto first = sizes.end() - static_cast<ptrdiff_t>(axes);
    return std::count(sizes.begin(), first, 1) == first - sizes.begin() && std::count(first, sizes.end(), 1) == 0;
}

template <class Normalisation>
replacement normalisation(const match& found) {
    const size_t axes = found.details.at("mean");
    for (const char* name : {"scale", "bias"}) {
        if (found.tensors.contains(name) && !spans(found[name], found["x"], axes)) return {};
    }
    if (found.tensors.contains("bias") && found["bias"].layout.count() != found["scale"].layout.count()) return {};
    Normalisation made;
    made.axis = -static_cast<int64_t>(axes);
    made.epsilon = found.numbers.at("epsilon");
    return made.epsilon > 0 ? replacement(made) : std::nullopt;
}

replacement folded_batch_norm(const match& found) {
    // Scaled weights of f16 would round again, and could overflow.
    const auto is_f32 = [&](const auto& item) { return found[item.first].layout.data_type == data_type::f32; };
    if (!std::ranges::all_of(found.tensors, is_f32)) return {};
    const auto read = [&](const char* name) { return host::elements<double>(*found[name].data); };
    const auto [gamma, beta, mean, variance] = std::array{read("gamma"), read("beta"), read("mean"), read("variance")};
    const host::reals offset = found.tensors.contains("offset") ? read("offset") : host::reals(gamma.size());
    const double epsilon =
        std::any_cast<batch_norm>(std::get<core::typed_operator>(found.anchor->body).described).epsilon;
    scaled_filters made{found.graph->operations[found.details.at("convolution")].nodes.front(), {}, {}};
    for (size_t c = 0; c < gamma.size(); ++c) {
        const double scaled = gamma[c] / std::sqrt(variance[c] + epsilon);
        made.factors.push_back(static_cast<float>(scaled));
        made.biases.push_back(static_cast<float>((offset[c] - mean[c]) * scaled + beta[c]));
        if (!std::isfinite(made.factors.back()) || !std::isfinite(made.biases.back())) return {};
    }
    return made;
}

} // namespace

std::vector<rewrite> find_rewrites(const typed_graph& source) {
    std::vector<rewrite> all;
    const auto gives = [&](const std::function<replacement(const match&)>& replace) {
        return [&all, replace](const match& found) {
            const replacement made = replace(found);
            if (!made) return false;
            all.push_back({found.anchor->nodes.front(), found.root->nodes.front(), *made, {}});
            for (const char* name : {"x", "scale", "bias"}) {
                if (found.tensors.contains(name)) all.back().inputs.push_back(found.tensors.at(name));
            }
            return true;
        };
    };
    const formula x = any_tensor("x");
    const formula scale = any_constant("scale");
    const formula bias = any_constant("bias");
    const auto over_root_mean_square = [](const formula& y) {
        return y / call("sqrt", {call("mean", {y * y}) + any_number("epsilon")});
    };
    const auto batch_norm_of = [](const std::vector<formula>& convolved) {
        return call("batch_norm", {call("convolution", convolved), any_constant("gamma"), any_constant("beta"),
                                   any_constant("mean"), any_constant("variance")});
    };
    const formula standard = over_root_mean_square(x - call("mean", {x}));
    const formula rms = over_root_mean_square(x);
    const formula weights = any_constant("weights");
    const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

    find_matches(
        source, {
                    {"erf", {0.5 * x * (1 + call("erf", {x / std::numbers::sqrt2}))}, gives([](const match& /*found*/) {
                         return gelu();
                     })},
                    {"tanh",
                     {0.5 * x * (1 + call("tanh", {slope * (x + 0.044715 * x * x * x)}))},
                     gives([](const match& /*found*/) { return gelu({}, {}, "tanh"); })},
                    {"sqrt", {standard * scale + bias, standard * scale, standard}, gives(normalisation<layer_norm>)},
                    {"sqrt", {rms * scale, rms}, gives(normalisation<rms_norm>)},
                    {"batch_norm", {batch_norm_of({x, weights})}, gives(folded_batch_norm)},
                    {"batch_norm", {batch_norm_of({x, weights, any_constant("offset")})}, gives(folded_batch_norm)},
                });
    for (const attention_match& found : find_attentions(source))
        all.push_back({found.softmax->nodes.front(), found.root->nodes.front(), found.described, found.inputs});
    return all;
}

} // namespace clgraft::primitives::rewrites
