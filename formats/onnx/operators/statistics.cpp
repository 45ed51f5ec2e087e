// Reductions, and what is made of them: norms, running totals and losses.
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// The axes of a node of the Reduce family.
struct reducer {
    integers axes;
    bool keep_dims = false;
    /// Each element then stands alone.
    bool is_idle = false;

    term operator()(const std::string& mode, const term& x) const {
        if (is_idle) return mode == "l2" ? x.of("abs") : x;
        return x.reduced(mode, axes, keep_dims);
    }
};

using reduce_formula = std::function<term(const reducer&, const term&)>;

/// "axes" is an input from the opset `changed`.
operator_row reduce_row(std::string_view type, const reduce_formula& formula, int64_t changed = 18) {
    const auto decompose_reduce = [formula](const call& node) {
        const integers axes = node.axes(node[0].rank());
        const reducer over{axes, node.flag("keepdims"), node.flag("noop_with_empty_axes") && axes.empty()};
        return formula(over, node[0]).as(node[0].type());
    };
    return {type,
            {in("data"), optional_in("axes").from(changed), attr("axes", integers()).before(changed),
             attr("keepdims", 1), attr("noop_with_empty_axes", 0).from(changed)},
            decompose_reduce};
}

reduce_formula by_mode(const std::string& mode) {
    return [mode](const reducer& over, const term& x) { return over(mode, x); };
}

term sum_of_squares(const reducer& over, const term& x) {
    const term wide = x.as(core::computed_as(x.type()));
    return over("sum", wide * wide);
}

/// Older opsets take the logarithms of integers too.
term as_reals(const term& x) { return is_floating(x.type()) ? x.widened() : x.as(data_type::f32); }

/// What keeps exponentials from overflowing. An infinity would make NaN of itself.
term finite_or_zero(const term& greatest) { return greatest.of("is_inf").picks(greatest.number(0), greatest); }

term log_sum_exp(const reducer& over, const term& x) {
    const term shift = finite_or_zero(reducer{over.axes, true, over.is_idle}("max", as_reals(x)));
    const term logarithm = over("sum", (as_reals(x) - shift).of("exp")).of("log");
    return logarithm + shift.reshaped(logarithm.shape());
}

operator_row arg_row(std::string_view type, const std::string& mode) {
    const auto decompose_arg = [mode](const call& node) {
        arg_min_max described;
        described.mode = mode;
        described.axis = node.integer("axis");
        described.keep_dims = node.flag("keepdims");
        described.last_index = node.flag("select_last_index");
        return apply(node.builder, described, node.inputs);
    };
    return {
        type, {in("data"), attr("axis", 0), attr("keepdims", 1), attr("select_last_index", 0).from(12)}, decompose_arg};
}

term decompose_hardmax(const call& node) {
    const size_t given =
        node.opset >= 13 || node.has("axis") ? node.axis(node[0].rank()) : checked_axis(1, node[0].rank());
    if (node[0].shape().product() == 0) return node[0];
    // Before opset 13, the axis and all that follow it count as one.
    const term x = node.opset >= 13 ? node[0] : term(node.builder, as_matrix(node.builder, node.inputs[0], given));
    const size_t axis = node.opset >= 13 ? given : 1;
    arg_min_max described;
    described.axis = static_cast<int64_t>(axis);
    described.keep_dims = true;
    const term first(node.builder, apply(node.builder, described, {x.id()}));
    return first.with("equal", x.counting(x.shape()[axis], x.rank() - axis - 1)).as(x.type()).reshaped(node[0].shape());
}

value_id decompose_cum_sum(const call& node) {
    cumulative_sum described;
    described.axis = node.integer("axis");
    described.exclusive = node.flag("exclusive");
    described.reverse = node.flag("reverse");
    return compute(node.builder, described, {node.inputs[0]});
}

/// Moved along the axis, with `filler` in the places that fall free.
term shifted(const term& x, size_t axis, int64_t distance, double filler) {
    dim_list before(x.rank());
    dim_list after(x.rank());
    before[axis] = distance;
    after[axis] = -distance;
    return x.padded(before, after, filler);
}

/// Each round doubles how many elements before it, or after it, an element has been joined with.
term running(term x, size_t axis, int64_t direction, double neutral,
             const std::function<term(const term&, const term&)>& join) {
    for (int64_t distance = 1; distance < x.shape()[axis]; distance *= 2)
        x = join(x, shifted(x, axis, direction * distance, neutral));
    return x;
}

term decompose_cum_prod(const call& node) {
    term x = node[0].as(core::computed_as(node[0].type()));
    const size_t axis = node.axis(x.rank());
    const int64_t direction = node.flag("reverse") ? -1 : 1;
    if (node.flag("exclusive") && x.shape()[axis] > 0) x = shifted(x, axis, direction, 1);
    return running(x, axis, direction, 1, std::multiplies<>()).as(node[0].type());
}

term decompose_log_cum_sum_exp(const call& node) {
    const auto join = [](const term& a, const term& b) {
        const term greatest = a.with("max", b);
        return greatest.of("is_inf").picks(greatest, greatest + (a.with("min", b) - greatest).of("exp").of("log1p"));
    };
    const double nothing = -std::numeric_limits<double>::infinity();
    return running(node[0].widened(), node.axis(node[0].rank()), 1, nothing, join).as(node[0].type());
}

term decompose_lp_normalization(const call& node) {
    const int64_t order = node.integer("p");
    if (order != 1 && order != 2) refuse("\"p\" is 1 or 2, not {}", order);
    const term x = node[0].widened();
    const term norm = lp_norm(x, order, {static_cast<int64_t>(node.axis(x.rank()))}, true);
    return norm.with("equal", 0).picks(norm, x / norm).as(node[0].type());
}

term decompose_mean_variance(const call& node) {
    const integers axes = node.has("axes") ? node.axes(node[0].rank()) : integers{0, 2, 3};
    const term centred = node[0].widened() - node[0].widened().reduced("mean", axes, true);
    const term deviation = (centred * centred).reduced("mean", axes, true).of("sqrt");
    return (centred / (deviation + node.real("epsilon"))).as(node[0].type());
}

/// `scores` holds the logarithms of probabilities, as [batch, classes, any more].
term likelihood_loss(const call& node, const term& scores) {
    dim_list shape = scores.shape();
    if (shape.size() < 2) refuse("it takes [batch, classes] and any more axes, got {}", to_string(shape));
    shape.erase(shape.begin() + 1);
    if (is_floating(node[1].type())) refuse("the classes must be integers, got {}", to_string(node[1].type()));
    const term given = node.shaped("target", shape).as(data_type::i64);
    const term counts = node.has("ignore_index") ? given.with("not_equal", given.size(node.integer("ignore_index")))
                                                 : given.number(1).as(data_type::boolean).expanded(shape);
    const term target = counts.picks(given, given.number(0));
    const term weight =
        node.has("weight") ? node.shaped("weight", {scores.shape()[1]}).widened().taken(0, target) : scores.number(1);
    const term picked = scores.taken_along(1, target.unsqueezed(1)).reshaped(shape);
    term loss = counts.picks(picked.of("negative") * weight, scores.number(0));
    const std::string& mode = node.one_of("reduction", {"none", "sum", "mean"});
    if (mode != "none") loss = loss.reduced("sum");
    if (mode == "mean") loss = loss / counts.picks(weight, scores.number(0)).reduced("sum");
    return loss.as(node[0].type());
}

std::vector<term> decompose_cross_entropy(const call& node) {
    softmax described;
    described.axis = 1;
    described.log = true;
    const term scores(node.builder, apply(node.builder, described, {node[0].widened().id()}));
    return {likelihood_loss(node, scores), scores.as(node[0].type())};
}

} // namespace

term lp_norm(const term& x, int64_t order, const integers& axes, bool keep_dims) {
    if (order < 1) refuse("\"p\" must be positive, not {}", order);
    if (order == 2) return x.reduced("l2", axes, keep_dims);
    if (order == 1) return x.of("abs").reduced("sum", axes, keep_dims);
    const auto power = static_cast<double>(order);
    return x.of("abs").with("pow", power).reduced("sum", axes, keep_dims).with("pow", 1 / power);
}

/// Notes for docs/onnx-operators.md:
/// - ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare: The host must know `axes`.
/// - ReduceLogSum ReduceLogSumExp: Integers are worked out in f32. The host must know `axes`.
/// - CumSum CumProd LogCumSumExp: The host must know `axis`.
/// - LpNormalization MeanVarianceNormalization: They take floats.
/// - NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss: A negative class counts from the end. One that is out of range,
///   and not ignored, is an error.
std::vector<operator_row> statistic_operators() {
    const std::vector<parameter> cumulative{in("x"), in("axis"), attr("exclusive", 0), attr("reverse", 0)};
    const std::vector<parameter> loss{in("input"), in("target"), optional_in("weight"), attr("ignore_index", 0),
                                      attr("reduction", "mean")};
    return {
        reduce_row("ReduceSum", by_mode("sum"), 13),
        reduce_row("ReduceMean", by_mode("mean")),
        reduce_row("ReduceMax", by_mode("max")),
        reduce_row("ReduceMin", by_mode("min")),
        reduce_row("ReduceProd", by_mode("prod")),
        reduce_row("ReduceL2", by_mode("l2")),
        reduce_row("ReduceL1", [](const reducer& over, const term& x) { return over("sum", x.of("abs")); }),
        reduce_row("ReduceSumSquare", sum_of_squares),
        reduce_row("ReduceLogSum",
                   [](const reducer& over, const term& x) { return over("sum", as_reals(x)).of("log"); }),
        reduce_row("ReduceLogSumExp", log_sum_exp),
        arg_row("ArgMax", "max"),
        arg_row("ArgMin", "min"),
        {"Hardmax", {in("input"), attr("axis", -1)}, decompose_hardmax},
        {"CumSum", cumulative, decompose_cum_sum},
        {"CumProd", cumulative, decompose_cum_prod},
        {"LogCumSumExp", {in("X"), attr("axis", 0)}, decompose_log_cum_sum_exp},
        {"LpNormalization", {in("input"), attr("axis", -1), attr("p", 2)}, decompose_lp_normalization},
        {"MeanVarianceNormalization",
         {in("X"), attr("axes", integers()), attr("epsilon", 1e-9).from(29)},
         decompose_mean_variance},
        {"NegativeLogLikelihoodLoss", loss, [](const call& node) { return likelihood_loss(node, node[0].widened()); }},
        {"SoftmaxCrossEntropyLoss", loss, decompose_cross_entropy, 2},
    };
}

} // namespace clgraft::primitives::onnx
