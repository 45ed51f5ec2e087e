// The elementwise operators. All are snippets, so they fuse. A scalar is an operand and never part of the source, so
// its value makes no new kernel.
#include "ir/kernel_types.hpp"
#include "ir/layouts.hpp"
#include "linear/channel_filter.hpp"
#include "onnx/operators/call.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives::onnx {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The attributes have the names of the function's constants.
operator_row function_of_one(std::string_view type, const std::string& name, std::vector<parameter> constants = {}) {
    const auto decompose = [name, constants](const call& node) {
        activation described({}, {}, name);
        for (const parameter& item : constants) described.constants[std::string(item.name)] = node.real(item.name);
        return compute(node.builder, described, node.inputs);
    };
    constants.push_back(in("X"));
    return {type, std::move(constants), decompose};
}

operator_row mode(std::string_view type, const std::string& name) {
    return {type, {in("A"), in("B")}, [name](const call& node) {
                return binary(node.builder, name, node.inputs[0], node.inputs[1]);
            }};
}

/// Partial results of narrow floats stay in f32.
operator_row variadic(std::string_view type, const std::string& name, bool averages = false) {
    const auto decompose = [name, averages](const call& node) {
        const data_type given = node.type(node.inputs[0]);
        const auto widened = [&](value_id id) {
            if (node.type(id) != given)
                refuse("the inputs must have one type, got {} and {}", to_string(given), to_string(node.type(id)));
            return cast(node.builder, id, core::computed_as(given));
        };
        value_id result = widened(node.inputs[0]);
        for (size_t i = 1; i < node.inputs.size(); ++i)
            result = binary(node.builder, name, result, widened(node.inputs[i]));
        if (averages) {
            const value_id count = scalar(node.builder, node.type(result), static_cast<double>(node.inputs.size()));
            result = binary(node.builder, "div", result, count);
        }
        return cast(node.builder, result, given);
    };
    return {type, {any_inputs()}, decompose};
}

value_id decompose_gelu(const call& node) {
    return apply(node.builder, gelu({}, {}, node.one_of("approximate", {"none", "tanh"})), node.inputs);
}

value_id decompose_prelu(const call& node) {
    const value_id result = binary(node.builder, "prelu", node.inputs[0], node.inputs[1]);
    if (node.dims(result) != node.dims(node.inputs[0])) {
        refuse("the slope {} must broadcast to the input {}", to_string(node.layout_of(node.inputs[1]).shape),
               to_string(node.layout_of(node.inputs[0]).shape));
    }
    return result;
}

double last_finite(data_type type) {
    if (is_narrow_float(type)) return type == data_type::f16 ? 0x1.ffcp15 : 0x1.fep127;
    return type == data_type::f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
}

value_id decompose_clip(const call& node) {
    const value_id x = node.inputs[0];
    const data_type type = node.type(x);
    // A bound that is left out is the type's last finite value.
    const auto number = [&](const std::string& name) {
        return node.has(name) ? node.real(name) : last_finite(type) * (name == "min" ? -1 : 1);
    };
    // What the host has may decide a shape, and the host works out only the steps below.
    bool has_numbers = type == data_type::f32 && !node.builder.is_on_host(x);
    for (const char* name : {"min", "max"}) {
        const std::optional<value_id> given = node.input(name);
        if (given && node.layout_of(*given).count() != 1)
            refuse("\"{}\" must have one element, got {}", name, to_string(node.layout_of(*given)));
        has_numbers = has_numbers && (!given || (node.type(*given) == type && node.builder.constant_of(*given))) &&
                      !std::isnan(number(name));
    }
    // That spares the tests for NaN, in every activation of a mobile network.
    if (has_numbers) {
        // As tensors, other bounds need no other kernel.
        const value_id held =
            node.builder.add(elementwise({}, {}, "const float y = x0 < x1 ? x1 : x0; return y > x2 ? x2 : y;"),
                             {x, scalar(node.builder, type, number("min")), scalar(node.builder, type, number("max"))});
        primitives::note_bounds(node.builder, held, x, number("min"), number("max"));
        return held;
    }
    value_id result = x;
    for (const auto& [name, held_by] : {std::pair("min", "max"), std::pair("max", "min")}) {
        if (!node.has(name) && !is_floating(type)) continue;
        const std::optional<value_id> given = node.input(name);
        result = binary(node.builder, held_by, result,
                        given ? node.builder.reshape(*given, {}) : scalar(node.builder, type, number(name)));
    }
    return result;
}

value_id decompose_mod(const call& node) {
    return binary(node.builder, node.flag("fmod") ? "fmod" : "mod", node.inputs[0], node.inputs[1]);
}

value_id decompose_is_inf(const call& node) {
    const value_id x = node.inputs[0];
    const bool positive = node.flag("detect_positive");
    const bool negative = node.flag("detect_negative");
    if (!is_floating(node.type(x))) refuse("it takes floats, got {}", to_string(node.layout_of(x)));
    if (positive && negative) return unary(node.builder, "is_inf", x);
    // Nothing equals NaN.
    double wanted = std::numeric_limits<double>::quiet_NaN();
    if (positive || negative) wanted = positive ? infinity : -infinity;
    return binary(node.builder, "equal", x, scalar(node.builder, node.type(x), wanted));
}

/// An f32 or f64 to a common power, by products and roots: the driver's pow is many times slower, and less exact.
std::optional<value_id> common_power(lowering& builder, value_id x, double exponent) {
    const double size = std::fabs(exponent);
    value_id result = x;
    if (size == 0.5) {
        // Unlike sqrt, pow gives +0 for -0 and +inf for -inf.
        const value_id lowest = binary(builder, "equal", x, scalar(builder, builder.layout_of(x).data_type, -infinity));
        const value_id zero = binary(builder, "equal", x, scalar(builder, builder.layout_of(x).data_type, 0));
        const value_id mirrored = where(builder, binary(builder, "or", lowest, zero), unary(builder, "abs", x), x);
        result = unary(builder, "sqrt", mirrored);
        return exponent < 0 ? unary(builder, "reciprocal", result) : result;
    }
    if (size != 1 && size != 2 && size != 3 && size != 4) return std::nullopt;
    // The reciprocal comes first, since the product could overflow where the result does not.
    if (exponent < 0) result = x = unary(builder, "reciprocal", x);
    for (int factors = 1; factors < size; ++factors) result = binary(builder, "prod", result, x);
    return result;
}

value_id float_power(lowering& builder, value_id base, value_id exponent) {
    const auto is_double = [&](value_id id) { return builder.layout_of(id).data_type == data_type::f64; };
    const data_type real = is_double(base) || is_double(exponent) ? data_type::f64 : data_type::f32;
    base = cast(builder, base, real);
    const constant_ptr known = builder.constant_of(exponent);
    if (known && known->layout.count() == 1) {
        const std::array both{builder.layout_of(base), builder.layout_of(exponent)};
        if (const auto result = common_power(builder, base, elements<double>(*known).front()))
            return builder.reshape(*result, core::broadcast_shape(both));
    }
    const reals values = known ? elements<double>(*known) : reals{INFINITY};
    if (is_floating(builder.layout_of(exponent).data_type) ||
        std::all_of(values.begin(), values.end(), [](double value) { return std::fabs(value) <= 0x1p24; }))
        return binary(builder, "pow", base, cast(builder, exponent, real));
    // As a float, a large integer is even.
    const std::string code = "const float y = pow(x0, (float)x1);\nreturn (x1 & 1) != 0 ? copysign(y, x0) : y;";
    return builder.add(elementwise({}, {}, real == data_type::f64 ? in_doubles(code) : code), {base, exponent});
}

value_id decompose_pow(const call& node) {
    lowering& builder = node.builder;
    const value_id base = node.inputs[0];
    const value_id exponent = node.inputs[1];
    const data_type type = node.type(base);
    if (is_floating(type)) return cast(builder, float_power(builder, base, exponent), type);
    if (node.type(exponent) == type) return binary(builder, "pow", base, exponent);
    const data_type wide = node.type(exponent) == data_type::u64 ? data_type::u64 : data_type::i64;
    const value_id whole = cast(builder, exponent, wide);
    const value_id exact = cast(builder, binary(builder, "pow", cast(builder, base, wide), whole), type);
    if (!is_floating(node.type(exponent))) return exact;
    // A whole exponent gives a whole result, which pow in f32 could just miss.
    const value_id is_whole = binary(builder, "equal", unary(builder, "floor", exponent), exponent);
    return where(builder, is_whole, exact, cast(builder, float_power(builder, base, exponent), type));
}

/// "saturate" and "round_mode" bear only on 8-bit floats.
value_id cast_to(const call& node, data_type type) {
    node.flag("saturate");
    node.one_of("round_mode", {"up", "down", "nearest"});
    return cast(node.builder, node.inputs[0], type);
}

value_id decompose_cast(const call& node) { return cast_to(node, node.element_type("to")); }

/// A function of floats, which rounds to a narrow type only once.
operator_row formula_row(std::string_view type, std::vector<parameter> constants,
                         const std::function<term(const call&, const term&)>& formula) {
    constants.insert(constants.begin(), in("X"));
    return {type, std::move(constants),
            [formula](const call& node) { return formula(node, node[0].widened()).as(node[0].type()); }};
}

term celu(const call& node, const term& x) {
    return (x < 0).picks((x / node.real("alpha")).of("expm1") * node.real("alpha"), x);
}

term scaled_swish(const call& node, const term& x) {
    return node.real("alpha") == 1 ? x.of("swish") : x * (x * node.real("alpha")).of("sigmoid");
}

term gated_gelu(const call& node, const term& x) {
    const gelu described({}, {}, node.one_of("approximate", {"none", "tanh"}));
    return term(node.builder, apply(node.builder, described, {x.id()})) * node.shaped("B", x.shape()).widened();
}

term decompose_shrink(const call& node) {
    const term x = node[0].as(node[0].type() == data_type::f64 ? data_type::f64 : data_type::f32);
    const double bias = node.real("bias");
    const double bound = node.real("lambd");
    // An integer stays exact wherever the bias is whole.
    const term own = is_floating(node[0].type()) || bias != std::floor(bias)
                         ? x
                         : node[0].as(size_of(node[0].type()) < 8 ? data_type::i64 : node[0].type());
    const term size = own.number(std::fabs(bias));
    const term raised = own.with(bias < 0 ? "sub" : "sum", size);
    const term lowered = own.with(bias < 0 ? "sum" : "sub", size);
    return (x < -bound).picks(raised, (x > bound).picks(lowered, own.number(0))).as(node[0].type());
}

value_id of_bits(const call& node, const std::string& code) {
    if (const data_type type = common_type(node.builder, node.inputs); is_floating(type) || type == data_type::boolean)
        refuse("it takes integers, got {}", to_string(type));
    return node.builder.add(elementwise({}, {}, code), node.inputs);
}

operator_row bitwise(std::string_view type, const std::string& sign) {
    return {type, {in("A"), in("B")}, [sign](const call& node) { return of_bits(node, "x0 " + sign + " x1"); }};
}

/// In C a shift by the whole width, or by a negative amount, is undefined.
value_id decompose_bit_shift(const call& node) {
    const bool goes_left = node.one_of("direction", {"LEFT", "RIGHT"}) == "LEFT";
    return of_bits(node, fmt::format("(ulong)x1 < {} ? {}", 8 * size_of(node[0].type()),
                                     goes_left ? "(ulong)x0 << x1 : 0" : "x0 >> x1 : x0 < 0 ? -1 : 0"));
}

} // namespace

/// Notes for docs/onnx-operators.md:
/// - Exp Log Sqrt Reciprocal Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Log1p Expm1 Floor Ceil
///   Round IsNaN IsInf: They take floats.
/// - LeakyRelu Elu Selu Celu Sigmoid HardSigmoid HardSwish Swish Softplus Softsign Mish Gelu ThresholdedRelu GeGLU
///   SwiGLU: They take floats.
/// - BitwiseAnd BitwiseOr BitwiseXor BitwiseNot BitShift: They take integers.
/// - Add Sub Mul Div Mod Min Max Sum Mean: Integers wrap, and give 0 for a zero divisor.
/// - Clip: A float bound that it lacks is the last finite value.
/// - Pow: A constant exponent of ±0.5, ±1, ±2, ±3 or ±4 takes products and roots, and vectorises. Other powers of
///   floats are the driver's.
/// - Cast CastLike: Floats become integers by truncating and saturating, with 0 for NaN.
std::vector<operator_row> arithmetic_operators() {
    const parameter saturate = attr("saturate", 1).from(19);
    const parameter round_mode = attr("round_mode", "up").from(24);
    return {
        function_of_one("Abs", "abs"),
        function_of_one("Neg", "negative"),
        function_of_one("Exp", "exp"),
        function_of_one("Log", "log"),
        function_of_one("Sqrt", "sqrt"),
        function_of_one("Reciprocal", "reciprocal"),
        function_of_one("Erf", "erf"),
        function_of_one("Sin", "sin"),
        function_of_one("Cos", "cos"),
        function_of_one("Tan", "tan"),
        function_of_one("Asin", "asin"),
        function_of_one("Acos", "acos"),
        function_of_one("Atan", "atan"),
        function_of_one("Sinh", "sinh"),
        function_of_one("Cosh", "cosh"),
        function_of_one("Tanh", "tanh"),
        function_of_one("Asinh", "asinh"),
        function_of_one("Acosh", "acosh"),
        function_of_one("Atanh", "atanh"),
        function_of_one("Log1p", "log1p"),
        function_of_one("Expm1", "expm1"),
        function_of_one("Floor", "floor"),
        function_of_one("Ceil", "ceil"),
        function_of_one("Round", "round"),
        function_of_one("Sign", "sign"),
        function_of_one("Not", "not"),
        function_of_one("Relu", "relu"),
        function_of_one("LeakyRelu", "leaky_relu", {attr("alpha", 0.01)}),
        function_of_one("Elu", "elu", {attr("alpha", 1.0)}),
        function_of_one("Selu", "selu", {attr("alpha", 1.6732631921768188), attr("gamma", 1.0507010221481323)}),
        function_of_one("Sigmoid", "sigmoid"),
        function_of_one("HardSigmoid", "hard_sigmoid", {attr("alpha", 0.2), attr("beta", 0.5)}),
        function_of_one("HardSwish", "hard_swish"),
        function_of_one("Softplus", "softplus"),
        function_of_one("Mish", "mish"),
        function_of_one("IsNaN", "is_nan"),
        formula_row("Celu", {attr("alpha", 1.0)}, celu),
        formula_row("Swish", {attr("alpha", 1.0)}, scaled_swish),
        formula_row("Softsign", {}, [](const call& /*node*/, const term& x) { return x / (1 + x.of("abs")); }),
        formula_row("ThresholdedRelu", {attr("alpha", 1.0)},
                    [](const call& node, const term& x) { return (x > node.real("alpha")).picks(x, x.number(0)); }),
        formula_row("GeGLU", {in("B"), attr("approximate", "none")}, gated_gelu),
        formula_row("SwiGLU", {in("B"), attr("alpha", 1.0)},
                    [](const call& node, const term& x) {
                        return scaled_swish(node, x) * node.shaped("B", x.shape()).widened();
                    }),
        {"Shrink", {in("input"), attr("bias", 0.0), attr("lambd", 0.5)}, decompose_shrink},
        bitwise("BitwiseAnd", "&"),
        bitwise("BitwiseOr", "|"),
        bitwise("BitwiseXor", "^"),
        {"BitwiseNot", {in("X")}, [](const call& node) { return of_bits(node, "~x0"); }},
        {"BitShift", {in("X"), in("Y"), required_attr("direction", "")}, decompose_bit_shift},
        mode("Add", "sum"),
        mode("Sub", "sub"),
        mode("Mul", "prod"),
        mode("Div", "div"),
        mode("And", "and"),
        mode("Or", "or"),
        mode("Xor", "xor"),
        mode("Equal", "equal"),
        mode("Less", "less"),
        mode("LessOrEqual", "less_equal"),
        mode("Greater", "greater"),
        mode("GreaterOrEqual", "greater_equal"),
        variadic("Min", "min"),
        variadic("Max", "max"),
        variadic("Sum", "sum"),
        variadic("Mean", "sum", true),
        {"Gelu", {in("X"), attr("approximate", "none")}, decompose_gelu},
        {"PRelu", {in("X"), in("slope")}, decompose_prelu},
        {"Clip",
         {in("input"), optional_in("min").from(11), optional_in("max").from(11), attr("min", 0.0).before(11),
          attr("max", 0.0).before(11)},
         decompose_clip},
        {"Pow", {in("X"), in("Y")}, decompose_pow},
        {"Mod", {in("A"), in("B"), attr("fmod", 0)}, decompose_mod},
        {"IsInf", {in("X"), attr("detect_negative", 1), attr("detect_positive", 1)}, decompose_is_inf},
        {"Where",
         {in("condition"), in("X"), in("Y")},
         [](const call& node) { return where(node.builder, node.inputs[0], node.inputs[1], node.inputs[2]); }},
        {"Cast", {in("input"), required_attr("to", 0), saturate, round_mode}, decompose_cast},
        {"CastLike",
         {in("input"), in("target_type"), saturate, round_mode},
         [](const call& node) { return cast_to(node, node.type(node.inputs[1])); }},
    };
}

} // namespace clgraft::primitives::onnx
