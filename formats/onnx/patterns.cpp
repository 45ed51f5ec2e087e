// Exporters group the same arithmetic in many ways, so a candidate is multiplied out and compared as a polynomial.
#include "ir/layouts.hpp"
#include "onnx/graph_editor.hpp"
#include "onnx/passes.hpp"

#include <numbers>

namespace clgraft::formats::onnx {
namespace {

/// The names of its factors.
using term = std::multiset<std::string>;
using polynomial = std::map<term, double>;

/// More nodes than any spelling of these patterns has, which bounds the search.
constexpr size_t max_nodes = 48;

bool is_arithmetic(const node* item) {
    if (item == nullptr) return false;
    const auto is_binary = [&](std::string_view type) { return is_plain(*item, type, 2); };
    return is_binary("Add") || is_binary("Sub") || is_binary("Mul") || is_binary("Div") || is_binary("Pow") ||
           is_plain(*item, "Neg", 1) || is_plain(*item, "Reciprocal", 1) || is_plain(*item, "Identity", 1);
}

/// The tensors that arithmetic alone joins to `start`, nearest first and starting with itself.
std::vector<std::string> reachable(const graph_editor& graph, const std::string& start, bool forwards) {
    std::vector<std::string> found{start};
    for (size_t next = 0; next < found.size() && found.size() < max_nodes; ++next) {
        for (const node* item : forwards ? graph.readers(found[next]) : std::vector{graph.writer(found[next])}) {
            if (!is_arithmetic(item)) continue;
            for (const std::string& name : forwards ? item->outputs : item->inputs) {
                if (std::find(found.begin(), found.end(), name) == found.end()) found.push_back(name);
            }
        }
    }
    return found;
}

/// Multiplies tensors out over some variables, and remembers the nodes on the way. Other float constants are variables
/// too. An empty polynomial means that the tensor is no such thing.
class expansion {
public:
    expansion(const graph_editor& graph, std::set<std::string> variables)
        : graph_(&graph), variables_(std::move(variables)) {}

    /// From now on this tensor may be divided by, and its name stands for its reciprocal.
    void allow_divisor(const std::string& name) { divisor_ = name; }
    void include(const node& item) { nodes_.insert(&item); }

    polynomial of(const std::string& name) {
        budget_ = max_nodes;
        return expand(name);
    }

    /// Equal up to the rounding of the constants in their own type.
    bool is_equal(const polynomial& found, const polynomial& wanted) const {
        const double tolerance = type_ == data_type::f16 ? 0x1p-10 : 0x1p-22;
        return std::equal(found.begin(), found.end(), wanted.begin(), wanted.end(), [&](const auto& a, const auto& b) {
            return a.first == b.first && std::fabs(a.second - b.second) <= tolerance * std::fabs(b.second);
        });
    }

    /// Whether `root` can take the place of all the nodes: nothing else reads them, and no scalar adds an axis.
    bool can_collapse(const node& root, size_t least_rank) const {
        const auto is_inner = [&](const node* item) { return item == &root || graph_->is_private(*item, nodes_); };
        return scalar_rank_ <= least_rank && std::all_of(nodes_.begin(), nodes_.end(), is_inner);
    }

    /// That of the scalars.
    data_type type() const { return type_; }

private:
    std::optional<double> scalar(const std::string& name, bool is_exponent = false) {
        const tensor* held = graph_->constant(name);
        if (held == nullptr || held->layout.count() != 1) return {};
        if (!is_exponent && !is_floating(held->layout.data_type)) return {};
        if (!is_exponent) type_ = held->layout.data_type;
        scalar_rank_ = std::max(scalar_rank_, held->layout.rank());
        return elements_of(*held, 1).front();
    }

    /// Terms that cancel lose digits in the model's own arithmetic, so they match nothing.
    static bool accumulate(polynomial& sum, const term& factors, double coefficient) {
        double& total = sum[factors];
        const bool cancels = total * coefficient < 0;
        total += coefficient;
        return !cancels && sum.size() <= 8 && factors.size() <= 4;
    }

    static polynomial sum(polynomial a, const polynomial& b) {
        if (a.empty() || b.empty()) return {};
        for (const auto& [factors, coefficient] : b) {
            if (!accumulate(a, factors, coefficient)) return {};
        }
        return a;
    }

    static polynomial product(const polynomial& a, const polynomial& b) {
        polynomial result;
        for (const auto& left : a) {
            for (const auto& right : b) {
                term factors = left.first;
                factors.insert(right.first.begin(), right.first.end());
                if (!accumulate(result, factors, left.second * right.second)) return {};
            }
        }
        return result;
    }

    static polynomial number(double value) { return {{term(), value}}; }
    static polynomial variable(const std::string& name) { return {{term{name}, 1}}; }

    polynomial reciprocal(const std::string& name) {
        if (divisor_ == name) return variable(name);
        const std::optional<double> value = scalar(name);
        return value ? number(1 / *value) : polynomial();
    }

    polynomial expand(const std::string& name) {
        if (variables_.contains(name)) return variable(name);
        if (const std::optional<double> value = scalar(name)) return number(*value);
        if (const tensor* held = graph_->constant(name))
            return is_floating(held->layout.data_type) ? variable(name) : polynomial();
        const node* item = graph_->writer(name);
        if (!is_arithmetic(item) || budget_ == 0) return {};
        --budget_;
        nodes_.insert(item);
        if (item->type == "Reciprocal") return reciprocal(item->inputs[0]);
        polynomial first = expand(item->inputs[0]);
        if (first.empty() || item->type == "Identity") return first;
        if (item->type == "Neg") return product(first, number(-1));
        const std::string& other = item->inputs[1];
        if (item->type == "Add") return sum(first, expand(other));
        if (item->type == "Sub") return sum(first, product(expand(other), number(-1)));
        if (item->type == "Mul") return product(first, expand(other));
        if (item->type == "Div") return product(first, reciprocal(other));
        const std::optional<double> exponent = scalar(other, true);
        if (exponent == 2) return product(first, first);
        return exponent == 3 ? product(first, product(first, first)) : polynomial();
    }

    const graph_editor* graph_;
    std::set<std::string> variables_;
    std::optional<std::string> divisor_;
    std::set<const node*> nodes_;
    size_t budget_ = 0;
    size_t scalar_rank_ = 0;
    data_type type_ = data_type::unset;
};

/// `root` keeps its output, and is named after the node that marks the pattern.
void collapse(node& root, const node& anchor, const std::string& type, std::vector<std::string> inputs,
              attribute_map attributes) {
    node made = added_node(root.outputs.front(), type, std::move(inputs), std::move(attributes));
    made.name = anchor.name + "/" + type;
    made.origin = origin::recognised;
    root = std::move(made);
}

void recognise_gelu(graph_editor& graph, const node& anchor) {
    const bool is_tanh = is_plain(anchor, "Tanh", 1);
    if (!is_tanh && !is_plain(anchor, "Erf", 1)) return;
    const std::string& curve = anchor.outputs.front();
    const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    for (const std::string& x : reachable(graph, anchor.inputs.front(), false)) {
        expansion inner(graph, {x, curve});
        const polynomial argument = is_tanh ? polynomial{{term{x}, slope}, {term{x, x, x}, slope * 0.044715}}
                                            : polynomial{{term{x}, 1 / std::numbers::sqrt2}};
        if (!inner.is_equal(inner.of(anchor.inputs.front()), argument)) continue;
        inner.include(anchor);
        for (const std::string& y : reachable(graph, curve, true)) {
            expansion whole = inner;
            if (!whole.is_equal(whole.of(y), {{term{x}, 0.5}, {term{x, curve}, 0.5}})) continue;
            node& root = *graph.writer(y);
            if (!whole.can_collapse(root, graph.facts_of(x).rank.value_or(0))) return;
            attribute_map attributes;
            if (is_tanh) attributes["approximate"] = {std::string("tanh")};
            return collapse(root, anchor, "Gelu", {x}, std::move(attributes));
        }
    }
}

/// If the node is a mean over its input's last axes, and keeps them, how many they are. Otherwise zero.
size_t averaged_axes(const graph_editor& graph, const node* item, std::optional<size_t> rank) {
    if (item == nullptr) return 0;
    if (is_plain(*item, "GlobalAveragePool", 1)) return rank > 2U ? *rank - 2 : 0;
    std::vector<int64_t> axes;
    if (item->opset < 18 && is_plain(*item, "ReduceMean", 1, {"axes", "keepdims"})) {
        axes = item->value_or("axes", axes);
    } else if (item->opset >= 18 && is_plain(*item, "ReduceMean", 2, {"keepdims", "noop_with_empty_axes"})) {
        const tensor* held = graph.constant(item->inputs[1]);
        if (held == nullptr || held->layout.data_type != data_type::i64) return 0;
        for (const double axis : elements_of(*held, max_rank)) axes.push_back(std::lround(std::clamp(axis, -99., 99.)));
    }
    if (item->value_or("keepdims", int64_t{1}) != 1) return 0;
    for (int64_t& axis : axes) {
        if (axis >= 0 && rank) axis -= static_cast<int64_t>(*rank);
    }
    std::sort(axes.rbegin(), axes.rend());
    for (size_t i = 0; i < axes.size(); ++i) {
        if (axes[i] != -1 - static_cast<int64_t>(i)) return 0;
    }
    return axes.size();
}

/// A Sqrt that gives sqrt(mean((x - mean(x))^2) + epsilon).
struct deviation {
    expansion inside;
    std::string x;
    std::string mean;
    size_t axes = 0;
    double epsilon = 0;
};

std::optional<deviation> match_deviation(const graph_editor& graph, const node& anchor) {
    const node* shifted = is_plain(anchor, "Sqrt", 1) ? graph.writer(anchor.inputs.front()) : nullptr;
    if (shifted == nullptr || !is_plain(*shifted, "Add", 2)) return {};
    const node* variance = graph.writer(shifted->inputs[graph.constant(shifted->inputs[0]) != nullptr ? 1 : 0]);
    if (variance == nullptr || variance->inputs.empty() || variance->outputs.empty()) return {};
    for (const std::string& m : reachable(graph, variance->inputs.front(), false)) {
        const node* mean = graph.writer(m);
        if (mean == nullptr || mean->inputs.empty()) continue;
        const std::string& x = mean->inputs.front();
        const std::optional<size_t> rank = graph.facts_of(x).rank;
        const size_t axes = averaged_axes(graph, mean, rank);
        if (axes == 0 || axes != averaged_axes(graph, variance, rank)) continue;
        const std::string& v = variance->outputs.front();
        expansion inside(graph, {x, m, v});
        const polynomial square{{term{x, x}, 1}, {term{x, m}, -2}, {term{m, m}, 1}};
        if (inside.of(variance->inputs.front()) != square) continue;
        polynomial radicand = inside.of(anchor.inputs.front());
        if (radicand.size() != 2 || radicand[term{v}] != 1 || !(radicand[term()] > 0)) return {};
        for (const node* item : {mean, variance, &anchor}) inside.include(*item);
        inside.allow_divisor(anchor.outputs.front());
        return deviation{inside, x, m, axes, radicand[term()]};
    }
    return {};
}

/// If `found` is (x - mean) / s, times a constant or not, plus a constant or not: those constants.
std::optional<std::vector<std::string>> match_affine(const graph_editor& graph, const polynomial& found,
                                                     const deviation& of, const std::string& s) {
    std::vector<std::string> constants;
    for (const bool is_bias : {false, true}) {
        for (const auto& item : found) {
            if (is_bias ? item.first.size() != 1 : !item.first.contains(of.x)) continue;
            std::copy_if(item.first.begin(), item.first.end(), std::back_inserter(constants),
                         [&](const std::string& name) { return name != of.x && graph.constant(name) != nullptr; });
        }
    }
    polynomial wanted{{term{of.x, s}, 1}, {term{of.mean, s}, -1}};
    if (!constants.empty()) wanted = {{term{of.x, s, constants[0]}, 1}, {term{of.mean, s, constants[0]}, -1}};
    if (constants.size() > 1) wanted[term{constants[1]}] = 1;
    return found == wanted ? std::optional(constants) : std::nullopt;
}

/// The sizes of a scale or bias, if it spans the last `axes` axes and no others.
std::optional<std::vector<int64_t>> spanned_shape(const tensor& held, size_t axes, size_t least_rank) {
    std::vector<int64_t> sizes = held.layout.dims();
    if (sizes.size() > least_rank) return {};
    while (sizes.size() > axes && sizes.front() == 1) sizes.erase(sizes.begin());
    const bool spans = sizes.size() == axes && std::count(sizes.begin(), sizes.end(), 1) == 0;
    return spans ? std::optional(sizes) : std::nullopt;
}

/// A scale that changes nothing, in the shape of the normalised axes.
std::string add_ones(graph_editor& graph, const node& root, const node& anchor, const deviation& of) {
    const std::string shape = graph.add_before(
        root, added_node(anchor.name + "/shape", "Shape", {of.x}, {{"start", {-static_cast<int64_t>(of.axes)}}}));
    const data_type type = of.inside.type();
    const node_attribute one{blob::copy_of(core::encode_element(type, 1.0)), layout(type, {1})};
    return graph.add_before(root, added_node(anchor.name + "/ones", "ConstantOfShape", {shape}, {{"value", one}}));
}

/// A scale may widen an axis of x that has one element, which the operator does not allow. Repeating x along it changes
/// neither the mean nor the variance. Where x is as wide already, this adds no work.
std::string add_widened(graph_editor& graph, const node& root, const node& anchor, const std::string& x,
                        const std::vector<int64_t>& sizes) {
    const std::string shape =
        graph.add_constant(anchor.name + "/shape", {{data_type::i64, {sizes.size()}}, blob::copy_of(sizes)});
    return graph.add_before(root, added_node(anchor.name + "/widened", "Expand", {x, shape}));
}

void recognise_layer_normalization(graph_editor& graph, const node& anchor) {
    const std::optional<deviation> found = match_deviation(graph, anchor);
    if (!found) return;
    const size_t least_rank = graph.facts_of(found->x).rank.value_or(found->axes);
    const std::string& s = anchor.outputs.front();
    const std::vector<std::string> candidates = reachable(graph, s, true);
    // The farthest first, so that the scale and bias go in where they can.
    for (auto y = candidates.rbegin(); y != candidates.rend(); ++y) {
        expansion whole = found->inside;
        const auto constants = match_affine(graph, whole.of(*y), *found, s);
        node& root = *graph.writer(*y);
        if (!constants || !whole.can_collapse(root, least_rank)) continue;
        std::set<std::optional<std::vector<int64_t>>> shapes;
        for (const std::string& name : *constants)
            shapes.insert(spanned_shape(*graph.constant(name), found->axes, least_rank));
        if (shapes.size() > 1 || shapes.contains(std::nullopt)) continue;

        std::vector<std::string> inputs{
            constants->empty() ? found->x : add_widened(graph, root, anchor, found->x, **shapes.begin())};
        for (const std::string& name : *constants) {
            const tensor& held = *graph.constant(name);
            const layout spanned(held.layout.data_type, **shapes.begin());
            inputs.push_back(spanned == held.layout ? name : graph.add_constant(name, {spanned, held.values}));
        }
        if (constants->empty()) inputs.push_back(add_ones(graph, root, anchor, *found));
        return collapse(root, anchor, "LayerNormalization", std::move(inputs),
                        {{"axis", {-static_cast<int64_t>(found->axes)}}, {"epsilon", {found->epsilon}}});
    }
}

} // namespace

void recognise_patterns(model& target) {
    graph_editor graph(target);
    for (const node& anchor : graph.nodes()) {
        recognise_gelu(graph, anchor);
        recognise_layer_normalization(graph, anchor);
    }
    graph.finish();
}

} // namespace clgraft::formats::onnx
