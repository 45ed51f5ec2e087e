// Functions of one input, as rows of snippets. They fuse exactly as a user's do.
#include "built_ins.hpp"
#include "ir/layouts.hpp"
#include "linear/channel_filter.hpp"
#include "linear/one_row.hpp"

#include <embedded_files.hpp>

namespace clgraft::primitives {
namespace {

struct function_row {
    std::string_view name;
    std::string_view meaning;
    std::string_view code;
    named_reals constants = {};
    bool takes_integers = false;
    data_type result = data_type::unset;
    /// Where signed integers could overflow in `code`, which is undefined.
    std::string_view integer_code = {};
};

constexpr double infinity = std::numeric_limits<double>::infinity();

// log(1 + exp(x)), with a correction for what rounding 1 + e lost.
constexpr std::string_view softplus = "const float e = exp(-clgraft_abs(x0)), u = 1.0f + e;\n"
                                      "return (x0 < 0.0f ? 0.0f : x0) + (log(u) + (e - (u - 1.0f)) / u);";

// tanh(softplus(x)) = n / (n + 2), where n = e (e + 2) and e = exp(x).
constexpr std::string_view mish = "const float e = exp(x0 < 20.0f ? x0 : 20.0f), n = e * (e + 2.0f);\n"
                                  "return (x0 < -200.0f ? 0.0f : x0) * (n / (n + 2.0f));";

// The comparisons are arranged so that NaN stays NaN.
const std::vector<function_row>& rows() {
    static const std::vector<function_row> table{
        {"relu", "max(x, 0)", "x0 < 0 ? 0 : x0", {}, true},
        {"leaky_relu", "x, or alpha x below zero", "x0 < 0.0f ? alpha * x0 : x0", {{"alpha", 0.01}}},
        {"elu", "x, or alpha (exp(x) - 1) below zero", "x0 < 0.0f ? alpha * (exp(x0) - 1.0f) : x0", {{"alpha", 1.0}}},
        {"selu",
         "gamma elu(x)",
         "gamma * (x0 < 0.0f ? alpha * (exp(x0) - 1.0f) : x0)",
         {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}},
        {"clip",
         "x held between low and high",
         "const float y = x0 < low ? low : x0; return y > high ? high : y;",
         {{"low", -infinity}, {"high", infinity}}},
        {"linear", "alpha x + beta", "alpha * x0 + beta", {{"alpha", 1.0}, {"beta", 0.0}}},
        {"sigmoid", "1 / (1 + exp(-x))", "1.0f / clgraft_one_plus_exp(-x0)"},
        {"hard_sigmoid",
         "alpha x + beta, held between 0 and 1",
         "const float y = alpha * x0 + beta; return y < 0.0f ? 0.0f : y > 1.0f ? 1.0f : y;",
         {{"alpha", 0.2}, {"beta", 0.5}}},
        {"swish", "x sigmoid(x)", "(x0 < -200.0f ? 0.0f : x0) / clgraft_one_plus_exp(-x0)"},
        {"hard_swish", "x (x / 6 + 0.5), the factor held between 0 and 1",
         "x0 < -3.0f ? 0.0f : x0 > 3.0f ? x0 : x0 * (x0 + 3.0f) * (1.0f / 6.0f)"},
        {"softplus", "log(1 + exp(x))", softplus},
        {"mish", "x tanh(softplus(x))", mish},
        {"tanh", "", "tanh(x0)"},
        {"erf", "", "erf(x0)"},
        {"exp", "", "exp(x0)"},
        {"log", "", "log(x0)"},
        {"sin", "", "sin(x0)"},
        {"cos", "", "cos(x0)"},
        {"tan", "", "tan(x0)"},
        {"asin", "", "asin(x0)"},
        {"acos", "", "acos(x0)"},
        {"atan", "", "atan(x0)"},
        {"sinh", "", "sinh(x0)"},
        {"cosh", "", "cosh(x0)"},
        {"asinh", "", "asinh(x0)"},
        {"acosh", "", "acosh(x0)"},
        {"atanh", "", "atanh(x0)"},
        {"log1p", "log(1 + x)", "log1p(x0)"},
        {"expm1", "exp(x) - 1", "expm1(x0)"},
        {"sqrt", "", "sqrt(x0)"},
        {"reciprocal", "1 / x", "1.0f / x0"},
        {"floor", "", "floor(x0)"},
        {"ceil", "", "ceil(x0)"},
        {"round", "to nearest, ties to even", "rint(x0)"},
        {"abs", "", "clgraft_abs(x0)", {}, true, {}, "x0 < 0 ? 0 - (ulong)x0 : x0"},
        {"negative", "-x", "-x0", {}, true, {}, "0 - (ulong)x0"},
        {"sign", "-1, 0 or 1", "x0 > 0 ? 1 : x0 < 0 ? -1 : x0", {}, true},
        {"not", "x is zero", "x0 == 0", {}, true, data_type::boolean},
        {"is_nan", "", "x0 != x0", {}, false, data_type::boolean},
        {"is_inf", "", "clgraft_abs(x0) > FLT_MAX", {}, false, data_type::boolean},
    };
    return table;
}

function_row row_of(const gelu& described) {
    if (described.approximate != "none" && described.approximate != "tanh") {
        refuse(R"(approximate is "none" or "tanh", not "{}")", described.approximate);
    }
    return {"gelu", "", embedded_file(described.approximate == "tanh" ? "gelu_tanh.inc" : "gelu_erf.inc").value()};
}

function_row row_of(const activation& described) {
    const auto found = std::find_if(rows().begin(), rows().end(),
                                    [&](const function_row& row) { return row.name == described.function; });
    if (found == rows().end()) {
        refuse("unknown function \"{}\"; the functions are: {}", described.function,
               core::quoted_list(rows(), [](const function_row& row) { return row.name; }));
    }
    function_row row = *found;
    for (const auto& [name, value] : described.constants) {
        if (!row.constants.contains(name))
            refuse("{} has no constant \"{}\"; it has: {}", row.name, name, core::quoted_keys(row.constants));
        row.constants[name] = value;
    }
    return row;
}

/// Making it checks the constants.
std::string snippet_of(const function_row& row, data_type type = data_type::f32) {
    std::string code;
    for (const auto& [name, value] : row.constants)
        code += fmt::format("const float {} = {};\n", name, real_literal(value, type));
    code += row.code.ends_with(';') || row.code.ends_with('\n') ? std::string(row.code)
                                                                : fmt::format("return {};", row.code);
    return type == data_type::f64 ? in_doubles(code) : code;
}

tensor_layout infer_row(const function_row& row, const tensor_layout& source) {
    if (!is_floating(source.data_type) && !row.takes_integers)
        refuse("{} takes floats, got {}", row.name, to_string(source));
    return {row.result != data_type::unset ? row.result : source.data_type, source.shape};
}

value_id lower_row(const function_row& row, lowering& builder, const value_list& inputs) {
    const data_type type = builder.layout_of(inputs.front()).data_type;
    const bool wraps = !is_floating(type) && !row.integer_code.empty();
    return builder.add(elementwise({}, {}, wraps ? std::string(row.integer_code) : snippet_of(row, type), row.result),
                       inputs);
}

template <class Primitive>
node function_node(const Primitive& described) {
    snippet_of(row_of(described));
    require_inputs(described, 1);
    return lowered_by(described, [described](lowering& builder, const value_list& inputs) {
        return apply(builder, described, inputs);
    });
}

} // namespace

node make_node(const gelu& described) { return function_node(described); }
node make_node(const activation& described) { return function_node(described); }

tensor_layout infer(const gelu& described, const lowering& builder, const value_list& inputs) {
    return infer_row(row_of(described), builder.layout_of(inputs.front()));
}

value_id lower(const gelu& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    function_row row = row_of(described);
    // The code for f32 is a fit of that precision.
    if (result.data_type == data_type::f64) {
        row.code = described.approximate == "tanh"
                       ? "x0 < -40.0 ? 0.0 : x0 / (1.0 + exp(-1.5957691216057308 * (x0 + 0.044715 * x0 * x0 * x0)))"
                       : "x0 < -40.0 ? 0.0 : 0.5 * x0 * erfc(-x0 * M_SQRT1_2)";
    }
    return lower_row(row, builder, inputs);
}

tensor_layout infer(const activation& described, const lowering& builder, const value_list& inputs) {
    return infer_row(row_of(described), builder.layout_of(inputs.front()));
}

value_id lower(const activation& described, lowering& builder, const value_list& inputs,
               const tensor_layout& /*result*/) {
    const function_row row = row_of(described);
    const value_id made = lower_row(row, builder, inputs);
    if (described.function == "relu") note_bounds(builder, made, inputs.front(), 0, infinity);
    if (described.function == "clip")
        note_bounds(builder, made, inputs.front(), row.constants.at("low"), row.constants.at("high"));
    if (described.function == "sigmoid")
        builder.set_origin(made, row_origin{row_origin::step::sigmoid, inputs.front()});
    return made;
}

std::string activation_details() {
    std::string text = "| Function | Gives | Constants | Types |\n| --- | --- | --- | --- |\n";
    for (const function_row& row : rows()) {
        std::vector<std::string> constants;
        for (const auto& [name, value] : row.constants) constants.push_back(fmt::format("`{}` = {}", name, value));
        text +=
            fmt::format("| `{}` | {} | {} | {}{} |\n", row.name, row.meaning, fmt::join(constants, ", "),
                        row.takes_integers ? "any" : "floats", row.result == data_type::boolean ? "; gives bool" : "");
    }
    return text;
}

} // namespace clgraft::primitives
