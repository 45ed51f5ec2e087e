// Functions of several inputs, as rows of snippets.
#include "built_ins.hpp"
#include "linear/channel_filter.hpp"
#include "linear/one_row.hpp"
#include "unit_kernel.hpp"

namespace clgraft::primitives {
namespace {

enum class arity { two, two_or_more };

struct mode_row {
    std::string_view name;
    std::string_view meaning;
    std::string_view code;
    /// Empty where the code above serves integers too.
    std::string_view integer_code = {};
    arity inputs = arity::two;
    data_type result = data_type::unset;
    /// Where `integer_code` would take the highest unsigned value for -1.
    std::string_view unsigned_code = {};
};

// Integers wrap, by way of ulong: a signed overflow is undefined, and fusing could change its result.
// A zero or -1 divisor never reaches the division, where it could trap.
constexpr std::string_view integer_division = "x1 == 0 ? 0 : x1 == -1 ? (long)(0 - (ulong)x0) : x0 / x1";
constexpr std::string_view integer_remainder = "x1 == 0 || x1 == -1 ? 0 : x0 % x1";
constexpr std::string_view unsigned_remainder = "x1 == 0 ? 0 : x0 % x1";
constexpr std::string_view integer_modulo = "const long r = x1 == 0 || x1 == -1 ? 0 : x0 % x1;\n"
                                            "return r != 0 && (r < 0) != (x1 < 0) ? r + x1 : r;";
constexpr std::string_view float_modulo = "const float r = fmod(x0, x1);\n"
                                          "if (r == 0.0f) return x1 < 0.0f ? -0.0f : 0.0f;\n"
                                          "return (r < 0.0f) != (x1 < 0.0f) ? r + x1 : r;";
constexpr std::string_view integer_power =
    "if (x1 < 0) return x0 == 1 || x0 == -1 ? ((x1 & 1) != 0 ? x0 : 1) : 0;\n"
    "ulong y = 1, factor = x0;\n"
    "for (ulong n = x1; n > 0; n >>= 1, factor *= factor) y *= (n & 1) != 0 ? factor : 1;\n"
    "return y;";

constexpr std::array mode_rows{
    mode_row{"sum", "", "x0 + x1", "(ulong)x0 + x1", arity::two_or_more},
    mode_row{"sub", "", "x0 - x1", "(ulong)x0 - x1"},
    mode_row{"prod", "", "x0 * x1", "(ulong)x0 * x1", arity::two_or_more},
    mode_row{"div",
             "Integers truncate, and give 0 for a zero divisor",
             "x0 / x1",
             integer_division,
             arity::two,
             {},
             "x1 == 0 ? 0 : x0 / x1"},
    mode_row{"fmod",
             "The remainder, with the sign of the first input",
             "fmod(x0, x1)",
             integer_remainder,
             arity::two,
             {},
             unsigned_remainder},
    mode_row{"mod",
             "The remainder, with the sign of the second input",
             float_modulo,
             integer_modulo,
             arity::two,
             {},
             unsigned_remainder},
    mode_row{"pow", "", "pow(x0, x1)", integer_power},
    mode_row{"min", "NaN if either is", "x0 < x1 || x0 != x0 ? x0 : x1", "x0 < x1 ? x0 : x1", arity::two_or_more},
    mode_row{"max", "NaN if either is", "x0 > x1 || x0 != x0 ? x0 : x1", "x0 > x1 ? x0 : x1", arity::two_or_more},
    mode_row{"prelu", "The first input, times the second below zero", "x0 < 0 ? x0 * x1 : x0",
             "x0 < 0 ? (ulong)x0 * x1 : x0"},
    mode_row{"equal", "", "x0 == x1", {}, arity::two, data_type::boolean},
    mode_row{"not_equal", "", "x0 != x1", {}, arity::two, data_type::boolean},
    mode_row{"less", "", "x0 < x1", {}, arity::two, data_type::boolean},
    mode_row{"less_equal", "", "x0 <= x1", {}, arity::two, data_type::boolean},
    mode_row{"greater", "", "x0 > x1", {}, arity::two, data_type::boolean},
    mode_row{"greater_equal", "", "x0 >= x1", {}, arity::two, data_type::boolean},
    mode_row{"and", "Any value but zero is true", "x0 != 0 && x1 != 0", {}, arity::two, data_type::boolean},
    mode_row{"or", "", "x0 != 0 || x1 != 0", {}, arity::two, data_type::boolean},
    mode_row{"xor", "", "(x0 != 0) != (x1 != 0)", {}, arity::two, data_type::boolean},
};

const mode_row* row_of(const eltwise& described) {
    const auto* row = std::find_if(mode_rows.begin(), mode_rows.end(),
                                   [&](const mode_row& item) { return item.name == described.mode; });
    if (row == mode_rows.end()) {
        refuse("unknown mode \"{}\"; the modes are: {}", described.mode,
               core::quoted_list(mode_rows, [](const mode_row& item) { return item.name; }));
    }
    return row;
}

} // namespace

tensor_layout infer(const eltwise& described, const lowering& builder, const value_list& inputs) {
    const data_type result = row_of(described)->result;
    const data_type type = common_type(builder, inputs);
    layout_list operands;
    for (const value_id id : inputs) operands.push_back(builder.layout_of(id));
    return core::normalised({result != data_type::unset ? result : type, core::broadcast_shape(operands)});
}

value_id lower(const eltwise& described, lowering& builder, const value_list& inputs, const tensor_layout& result) {
    const mode_row& row = *row_of(described);
    const data_type type = builder.layout_of(inputs.front()).data_type;
    std::string code(is_floating(type) || row.integer_code.empty() ? row.code : row.integer_code);
    if (detail::row_of(type).family == 'u' && !row.unsigned_code.empty()) code = row.unsigned_code;
    if (type == data_type::f64) code = in_doubles(code);
    value_id total = inputs.front();
    for (size_t i = 1; i < inputs.size(); ++i) {
        // Partial results of narrow floats stay in float.
        const bool is_partial = is_narrow_float(type) && i + 1 < inputs.size();
        total =
            builder.add(elementwise({}, {}, code, is_partial ? data_type::f32 : result.data_type), {total, inputs[i]});
    }
    if (described.mode == "prod" && inputs.size() == 2) {
        note_product(builder, total, inputs[0], inputs[1]);
        note_scaling(builder, total, inputs[0], inputs[1]);
    }
    return total;
}

node make_node(const eltwise& described) {
    const mode_row* row = row_of(described);
    if (row->inputs == arity::two || described.input.size() < 2) require_inputs(described, 2);
    return lowered_by(described, [described](lowering& builder, const value_list& inputs) {
        return apply(builder, described, inputs);
    });
}

std::string eltwise_details() {
    std::string text = "| Mode | Inputs | Result | Notes |\n| --- | --- | --- | --- |\n";
    for (const mode_row& row : mode_rows) {
        text += fmt::format("| `{}` | {} | {} | {} |\n", row.name, row.inputs == arity::two ? "2" : "2 or more",
                            row.result == data_type::boolean ? "bool" : "their type", row.meaning);
    }
    return text;
}

} // namespace clgraft::primitives
