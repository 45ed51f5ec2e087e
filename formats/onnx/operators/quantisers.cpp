// Linear quantisation, and the products and convolutions of 8-bit tensors.
#include "onnx/operators/bytes.hpp"
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// A scale or a zero point that has one value, or one for each place along the axis, so that it broadcasts to x.
term per_axis(const call& node, std::string_view name, const dim_list& shape, int64_t given_axis) {
    if (node.named(name).shape().product() == 1) return node.named(name).reshaped({});
    const size_t axis = checked_axis(given_axis, shape.size());
    return node.shaped(name, {shape[axis]}).unsqueezed(1, shape.size() - axis - 1);
}

/// The same for a quantiser, where it may also have one for each block along the axis.
term per_element(const call& node, std::string_view name) {
    dim_list shape = node[0].shape();
    const int64_t block = node.integer("block_size");
    if (block < 0) refuse("\"block_size\" is negative");
    if (block == 0) return per_axis(node, name, shape, node.integer("axis"));
    const size_t axis = node.axis(shape.size());
    const term places = node[0].counting(shape[axis]);
    shape[axis] = ceil_div(shape[axis], block);
    return node.shaped(name, shape).taken(axis, places / places.size(block));
}

term decompose_quantize(const call& node) {
    node.flag("saturate");
    const term scale = per_element(node, "y_scale");
    const data_type precision =
        node.element_type("precision", is_floating(scale.type()) ? scale.type() : data_type::f32);
    const term zero = node.has("y_zero_point") ? per_element(node, "y_zero_point")
                                               : scale.number(0).as(node.element_type("output_dtype", data_type::u8));
    if (node.element_type("output_dtype", zero.type()) != zero.type())
        refuse("\"output_dtype\" is not the type of the zero point, {}", to_string(zero.type()));
    return quantised(node[0].as(precision) / scale.as(precision), zero);
}

term decompose_dequantize(const call& node) {
    if (is_floating(node[0].type()) || size_of(node[0].type()) > 4)
        refuse("it takes integers of up to 32 bits, got {}", to_string(node[0].type()));
    const term scale = per_element(node, "x_scale");
    const term zero = node.has("x_zero_point") ? per_element(node, "x_zero_point") : node[0].number(0);
    return dequantised({node[0], zero, scale}, node.element_type("output_dtype", scale.type()));
}

std::vector<term> decompose_dynamic_quantize(const call& node) {
    const quantised_tensor y = quantised_by_range(node[0]);
    return {y.values, y.scale.value(), y.zero};
}

/// An input and its zero point, which `spread` makes broadcast to it.
quantised_tensor operand(const call& node, const std::string& name,
                         const std::function<term(const std::string&)>& spread) {
    const std::string zero = name + "_zero_point";
    return {node.named(name), node.has(zero) ? spread(zero) : node.named(name).number(0)};
}

/// A scale or a zero point of a or b. It has one value, or one for each row of a or column of b, perhaps in each
/// matrix.
term of_matrix(const call& node, const std::string& name) {
    const bool is_left = name.starts_with("a_");
    dim_list shape = node.named(is_left ? "a" : "b").shape();
    const term given = node.named(name);
    if (given.rank() < 2 || given.shape().product() == 1 || shape.size() < 2)
        return per_axis(node, name, shape.size() < 2 ? dim_list{1, 1} : shape, is_left ? -2 : -1);
    shape[shape.size() - (is_left ? 1 : 2)] = 1;
    return node.shaped(name, shape);
}

term product_sums(const call& node) {
    const auto spread = [&](const std::string& name) { return of_matrix(node, name); };
    return integer_product(operand(node, "a", spread), operand(node, "b", spread));
}

term single(const call& node, std::string_view name) { return per_axis(node, name, {1}, 0); }

term convolution_sums(const call& node) {
    const term w = node.named("w");
    return integer_convolution(
        convolution_of(node, w), operand(node, "x", [&](const std::string& name) { return single(node, name); }),
        operand(node, "w", [&](const std::string& name) { return per_axis(node, name, w.shape(), 0); }));
}

term requantised(const call& node, const term& sums, const term& first_scale, const term& second_scale) {
    const term factor = first_scale.widened() * second_scale.widened() / single(node, "y_scale").widened();
    return quantised(sums.as(data_type::f32) * factor, single(node, "y_zero_point"));
}

term decompose_linear_product(const call& node) {
    const term sums = product_sums(node);
    // A product with a vector has no axis for that vector, so the other operand's scales lose it too.
    const auto scales = [&](const std::string& name, const std::string& other, ptrdiff_t from_end) {
        const term given = of_matrix(node, name);
        dim_list shape = given.shape();
        if (node.named(other).rank() == 1 && std::ssize(shape) >= from_end) shape.erase(shape.end() - from_end);
        return given.reshaped(shape);
    };
    return requantised(node, sums, scales("a_scale", "b", 1), scales("b_scale", "a", 2));
}

term decompose_linear_convolution(const call& node) {
    term sums = convolution_sums(node);
    if (node.has("B")) sums = sums + node.shaped("B", {sums.shape()[1]}).unsqueezed(1, sums.rank() - 2);
    return requantised(node, sums, single(node, "x_scale"), per_axis(node, "w_scale", sums.shape(), 1));
}

std::vector<parameter> with_filter(std::vector<parameter> inputs) {
    inputs.insert(inputs.end(), {attr("dilations", integers()), attr("kernel_shape", integers()), attr("group", 1)});
    return with_window(std::move(inputs));
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - QuantizeLinear: It gives integers of 8 and 16 bits, with 0 for NaN. It fuses into a product before it.
/// - DequantizeLinear: It takes i32, and integers of 8 and 16 bits. A `Conv`, `MatMul`, `Gemm` or `MaxPool` whose
///   inputs come from it runs on the integers, if its input has one scale, and its weights one for each filter or
///   column at most. Otherwise that node runs on floats.
/// - DynamicQuantizeLinear: A tensor of zeros gets the scale 1, as in ONNX Runtime.
/// - MatMulInteger ConvInteger QLinearMatMul QLinearConv: All forms of int8 run on these same kernels. The sums are
///   exact over the whole range of u8 and i8, where ONNX Runtime's saturate on processors without VNNI. An x86
///   processor with VNNI uses that instruction, which the choice `byte_product` can turn off. A GPU multiplies four
///   bytes at a time where the channels are a multiple of four.
std::vector<operator_row> quantiser_operators() {
    const parameter axis = attr("axis", 1).from(13);
    const parameter block_size = attr("block_size", 0).from(21);
    return {
        {"QuantizeLinear",
         {in("x"), in("y_scale"), optional_in("y_zero_point"), axis, block_size, attr("saturate", 1).from(19),
          attr("output_dtype", 0).from(21), attr("precision", 0).from(23)},
         decompose_quantize},
        {"DequantizeLinear",
         {in("x"), in("x_scale"), optional_in("x_zero_point"), axis, block_size, attr("output_dtype", 0).from(23)},
         decompose_dequantize},
        {"DynamicQuantizeLinear", {in("x")}, decompose_dynamic_quantize, 3},
        {"MatMulInteger", {in("a"), in("b"), optional_in("a_zero_point"), optional_in("b_zero_point")}, product_sums},
        {"ConvInteger", with_filter({in("x"), in("w"), optional_in("x_zero_point"), optional_in("w_zero_point")}),
         convolution_sums},
        {"QLinearMatMul",
         {in("a"), in("a_scale"), in("a_zero_point"), in("b"), in("b_scale"), in("b_zero_point"), in("y_scale"),
          in("y_zero_point")},
         decompose_linear_product},
        {"QLinearConv",
         with_filter({in("x"), in("x_scale"), in("x_zero_point"), in("w"), in("w_scale"), in("w_zero_point"),
                      in("y_scale"), in("y_zero_point"), optional_in("B")}),
         decompose_linear_convolution},
    };
}

} // namespace clgraft::primitives::onnx
