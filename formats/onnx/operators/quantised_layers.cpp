// ONNX Runtime's operators on 8-bit tensors. Its quantiser writes them beside QLinearConv, and its optimiser beside
// MatMulInteger. Each dequantises, does what the plain operator does, and quantises, and those steps fuse.
#include "onnx/operators/bytes.hpp"
#include "onnx/operators/call.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// Zero where the node has none. A list stays a list.
term zero_of(const call& node, const std::string& name, const term& like) {
    if (!node.has(name)) return like.number(0);
    return node.named(name).shape().product() == 1 ? node.named(name).reshaped({}) : node.named(name);
}

/// The input NAME, with NAME_scale and NAME_zero_point.
quantised_tensor operand(const call& node, const std::string& name) {
    const term values = node.named(name);
    return {values, zero_of(node, name + "_zero_point", values), zero_of(node, name + "_scale", values)};
}

term real(const call& node, const std::string& name) {
    const quantised_tensor source = operand(node, name);
    if (source.zero.rank() != 0 || source.scale.value().rank() != 0)
        refuse("\"{}\" must have one scale and one zero point", name);
    return dequantised(source, data_type::f32);
}

/// `like` has the output's type.
term result(const call& node, const term& y, const term& like) {
    const term zero = node.has("y_zero_point") ? node.named("y_zero_point").reshaped({}) : like.number(0);
    return quantised(y / node.named("y_scale").reshaped({}), zero);
}

/// Each operand has a scale and a zero point. Those of the output come last.
std::vector<parameter> with_operands(bool has_two, std::vector<parameter> attributes = {}) {
    attributes.insert(attributes.end(), {in("a"), in("a_scale"), optional_in("a_zero_point")});
    if (has_two) attributes.insert(attributes.end(), {in("b"), in("b_scale"), optional_in("b_zero_point")});
    attributes.insert(attributes.end(), {in("y_scale"), optional_in("y_zero_point")});
    return attributes;
}

operator_row unary_row(std::string_view type, std::vector<parameter> attributes,
                       term (*work)(const call&, const term&)) {
    return {type, with_operands(false, std::move(attributes)),
            [work](const call& node) { return result(node, work(node, real(node, "a")), node[0]); }};
}

operator_row binary_row(std::string_view type, const std::string& mode) {
    return {type, with_operands(true),
            [mode](const call& node) { return result(node, real(node, "a").with(mode, real(node, "b")), node[0]); }};
}

term softmax_of(const call& node, const term& x) {
    return softmax_along(x, node.integer("axis"), node.integer("softmax_opset"));
}

term decompose_concat(const call& node) {
    if (node.inputs.size() < 5 || node.inputs.size() % 3 != 2)
        refuse("it takes a scale and a zero point, and then triples of a tensor and those");
    value_list parts;
    for (size_t i = 2; i < node.inputs.size(); i += 3) {
        const term x = dequantised({node[i], node[i + 2].reshaped({}), node[i + 1].reshaped({})}, data_type::f32);
        parts.push_back(quantised(x / node[0].reshaped({}), node[1].reshaped({})).id());
    }
    concatenation described;
    described.axis = node.integer("axis");
    return {node.builder, compute(node.builder, described, parts)};
}

/// The scale of `a` is a scalar, and that of `b` may be a list.
term scaled(const call& node, const term& sums, const quantised_tensor& a, const quantised_tensor& b) {
    for (const term& part : {a.zero, a.scale.value(), b.zero, b.scale.value()}) {
        if (part.rank() > 1 || a.zero.rank() + a.scale.value().rank() != 0)
            core::fail(status::unsupported, "A must have one scale and zero point, and B one or a list of them");
    }
    const term y = sums.as(data_type::f32) * (a.scale.value().widened() * b.scale.value().widened());
    return (node.has("bias") ? y + node.named("bias").widened() : y).as(b.scale.value().type());
}

term decompose_integer_gemm(const call& node) {
    quantised_tensor a = operand(node, "a");
    quantised_tensor b = operand(node, "b");
    if (node.integer("transA") != 0) a.values = a.values.permuted({1, 0});
    if (node.integer("transB") != 0) b.values = b.values.permuted({1, 0});
    const term sums = integer_product(a, b);
    const term y = scaled(node, node.has("C") ? sums + node.named("C") : sums, a, b) * node.real("alpha");
    return node.has("y_scale") ? result(node, y, node[0]) : y;
}

term product_of(const call& node, const quantised_tensor& a) {
    const quantised_tensor b = operand(node, "b");
    return scaled(node, integer_product(a, b), a, b);
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - QLinearAveragePool QLinearGlobalAveragePool: They refuse `channels_last`.
std::vector<operator_row> quantised_layer_operators() {
    const parameter channels_last = attr("channels_last", 0).not_implemented();
    const std::vector<parameter> pool = with_window(
        {channels_last, required_attr("kernel_shape", integers()), attr("ceil_mode", 0), attr("count_include_pad", 0)});
    return {
        binary_row("com.microsoft::QLinearAdd", "sum"),
        binary_row("com.microsoft::QLinearMul", "prod"),
        unary_row("com.microsoft::QLinearSigmoid", {},
                  [](const call& /*node*/, const term& x) { return x.of("sigmoid"); }),
        unary_row("com.microsoft::QLinearLeakyRelu", {attr("alpha", 0.01)},
                  [](const call& node, const term& x) { return (x < 0).picks(x * node.real("alpha"), x); }),
        unary_row("com.microsoft::QLinearGlobalAveragePool", {channels_last},
                  [](const call& node, const term& x) { return x.reduced("mean", spatial_axes(node, 3), true); }),
        unary_row("com.microsoft::QLinearAveragePool", pool,
                  [](const call& node, const term& x) {
                      return term(node.builder, apply(node.builder, pooling_of(node, true), {x.id()}).front());
                  }),
        unary_row("com.microsoft::QLinearSoftmax", {attr("axis", -1), required_attr("softmax_opset", 0)}, softmax_of),
        {"com.microsoft::QLinearConcat", {any_inputs(), required_attr("axis", 0)}, decompose_concat},
        {"com.microsoft::QGemm",
         {in("a"), in("a_scale"), in("a_zero_point"), in("b"), in("b_scale"), in("b_zero_point"), optional_in("C"),
          optional_in("y_scale"), optional_in("y_zero_point"), attr("alpha", 1.0), attr("transA", 0),
          attr("transB", 0)},
         decompose_integer_gemm},
        {"com.microsoft::MatMulIntegerToFloat",
         {in("a"), in("b"), in("a_scale"), in("b_scale"), optional_in("a_zero_point"), optional_in("b_zero_point"),
          optional_in("bias")},
         [](const call& node) { return product_of(node, operand(node, "a")); }},
        {"com.microsoft::DynamicQuantizeMatMul",
         {in("a"), in("b"), in("b_scale"), optional_in("b_zero_point"), optional_in("bias")},
         [](const call& node) { return product_of(node, quantised_by_range(node[0])); }},
    };
}

} // namespace clgraft::primitives::onnx
