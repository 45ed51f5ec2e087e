#include "compile/snippet_writer.hpp"

#include "ir/kernel_types.hpp"

#include "compile/source_lines.hpp"
#include "ir/errors.hpp"

namespace clgraft::core {
namespace {

std::string joined(const std::vector<std::string>& items) { return fmt::format("{}", fmt::join(items, ", ")); }

/// Strides of 0 and 1 decide what code is fast, so they are part of the source.
bool is_fixed_stride(const dim& stride, size_t dimension) { return stride == 0 || (stride == 1 && dimension == 0); }

} // namespace

snippet_writer::snippet_writer(const snippet_group& group, setup given)
    : group_(group), setup_(std::move(given)), space_(make_iteration_space(setup_.walked, setup_.tensors)) {
    const size_t output = setup_.tensors.size() - 1;
    for (size_t i = 0; i <= output; ++i) {
        kernel_argument argument = i < output ? arg::input(setup_.first_input + i) : arg::output(0);
        argument.reinterpret = storage_type(i) != kernel_type_name(setup_.tensors[i].data_type);
        add_parameter(fmt::format("CLGRAFT_GLOBAL {}{}*", i < output ? "const " : "", storage_type(i)),
                      fmt::format("cg_tensor{}", i), argument);
    }
    for (const snippet& step : group.steps) {
        for (const auto& [name, initial] : step.parameters) {
            bindings_.push_back({step.node, name, arguments_.size()});
            add_parameter("float", fmt::format("cg_parameter{}", bindings_.size() - 1), arg::f32(initial));
        }
    }
    for (size_t dimension = 0; dimension + 1 < space_.sizes.size(); ++dimension) {
        add_size(fmt::format("cg_size{}", dimension), space_.sizes[dimension]);
    }
    for (size_t i = 0; i <= output; ++i) {
        const iteration_space::access& tensor = space_.tensors[i];
        if (tensor.offset != 0) add_size(fmt::format("cg_offset{}", i), tensor.offset);
        for (size_t dimension = 0; !tensor.linear && dimension < space_.sizes.size(); ++dimension) {
            const dim stride = tensor.strides[dimension];
            if (!is_fixed_stride(stride, dimension)) add_size(fmt::format("cg_stride{}_{}", i, dimension), stride);
        }
    }
}

void snippet_writer::add_parameter(const std::string& type, const std::string& name, call_argument argument) {
    types_.push_back(type);
    names_.push_back(name);
    arguments_.push_back(std::move(argument));
}

void snippet_writer::add_size(const std::string& name, const dim& size) {
    add_parameter(index_type(), name, {space_.wide ? arg::i64(0) : arg::i32(0), size});
}

std::string snippet_writer::declarations(std::string_view pointer_qualifier) const {
    std::vector<std::string> items;
    for (size_t i = 0; i < names_.size(); ++i) {
        items.push_back(
            fmt::format("{}{} {}", types_[i], types_[i].ends_with('*') ? pointer_qualifier : "", names_[i]));
    }
    return joined(items);
}

std::string snippet_writer::parameter_list() const { return declarations(" CLGRAFT_RESTRICT"); }
std::string snippet_writer::function_parameter_list() const { return declarations(""); }
std::string snippet_writer::parameter_names() const { return joined(names_); }
std::string snippet_writer::value_type() const { return value_type_name(group_.steps.front().result); }

std::string snippet_writer::storage_type(size_t tensor) const {
    const data_type type = setup_.tensors[tensor].data_type;
    return type == data_type::f64 && copies_bits() ? "ulong" : storage_type_name(type);
}

bool snippet_writer::copies_bits() const {
    const data_type type = setup_.tensors.front().data_type;
    const auto copies = [&](const snippet& step) { return step.code == "x0" && step.result == type; };
    return setup_.tensors.size() == 2 && (is_narrow_float(type) || type == data_type::f64) &&
           std::ranges::all_of(group_.steps, copies);
}

data_type snippet_writer::type_of(const operand& source) const {
    return source.is_step ? group_.steps[source.index].result : setup_.tensors[source.index].data_type;
}

bool snippet_writer::is_on_doubles(const snippet& step) const {
    return step.result == data_type::f64 ||
           std::ranges::any_of(step.operands, [&](const operand& source) { return type_of(source) == data_type::f64; });
}

bool snippet_writer::needs_doubles() const {
    return !copies_bits() &&
           std::ranges::any_of(group_.steps, [&](const snippet& step) { return is_on_doubles(step); });
}

bool snippet_writer::narrows_double(const snippet& step) const {
    return is_narrow_float(step.result) && is_on_doubles(step);
}

std::string snippet_writer::snippet_function(size_t position) const {
    const snippet& step = group_.steps[position];
    std::vector<std::string> parameters;
    for (size_t i = 0; i < step.operands.size(); ++i)
        parameters.push_back(value_type_name(type_of(step.operands[i])) + " " + step.input_names[i]);
    for (const auto& parameter : step.parameters) parameters.push_back("float " + parameter.first);
    const snippet_text text = prepare_snippet(step.code, setup_.own, is_on_doubles(step));
    // The heading shares the snippet's label, so that a name that is a keyword is laid to this node too.
    return with_own_macros(text.macros,
                           fmt::format("#line 1 \"{0}{1}\"\n"
                                       "CLGRAFT_FUNCTION {2} cg_unit_step{1}({3}) {{ CLGRAFT_SNIPPET_NAMES {4}\n"
                                       "#line 1\n{5}\n\n; }}\n",
                                       snippet_placeholder, position,
                                       narrows_double(step) ? "double" : value_type_name(step.result),
                                       joined(parameters), text.is_expression ? "return" : "", text.code));
}

bool snippet_writer::has_halves() const {
    return std::ranges::any_of(setup_.tensors,
                               [](const tensor_layout& item) { return item.data_type == data_type::f16; });
}

std::string snippet_writer::functions() const {
    std::string source = needs_doubles() ? "#include <clgraft/snippet_double.h>\n" : "#include <clgraft/snippet.h>\n";
    if (copies_bits()) return source;
    std::vector<std::string> parameters;
    if (setup_.takes_value) parameters.push_back(value_type() + " value");
    for (size_t i = 0; i + 1 < setup_.tensors.size(); ++i) {
        parameters.push_back(fmt::format("{} input{}", value_type_name(setup_.tensors[i].data_type), i));
    }
    std::string body;
    size_t next_parameter = 0;
    for (size_t position = 0; position < group_.steps.size(); ++position) {
        const snippet& step = group_.steps[position];
        std::string result = "value";
        if (position > 0 || !setup_.takes_value) {
            source += with_node(step.node, [&] { return snippet_function(position); });
            std::vector<std::string> passed;
            for (const operand& from : step.operands)
                passed.push_back(fmt::format("{}{}", from.is_step ? "step" : "input", from.index));
            for (size_t i = 0; i < step.parameters.size(); ++i) {
                passed.push_back(fmt::format("parameter{}", next_parameter++));
                parameters.push_back("float " + passed.back());
            }
            result = fmt::format("cg_unit_step{}({})", position, joined(passed));
            if (narrows_double(step)) result = fmt::format("clgraft_round_to_odd({})", result);
        }
        // A narrow result is rounded as storing it would, so that fusing changes no value.
        if (position + 1 < group_.steps.size()) result = loaded_as(step.result, stored_as(step.result, result));
        body += fmt::format("    const {} step{} = {};\n", value_type_name(step.result), position, result);
    }
    return source +
           fmt::format(
               "#line 1 \"generated code\"\nCLGRAFT_FUNCTION {} cg_unit_compute({}) {{\n{}    return step{};\n}}\n",
               value_type_name(group_.steps.back().result), joined(parameters), body, group_.steps.size() - 1);
}

std::string snippet_writer::locate(bool has_row) const {
    const std::string index = "const " + index_type();
    const auto coordinate = [](size_t dimension) {
        return dimension == 0 ? "cg_column" : fmt::format("cg_place{}", dimension);
    };
    std::string source;
    std::string rest = "cg_index";
    for (size_t dimension = 0; dimension + 1 < space_.sizes.size(); ++dimension) {
        if (dimension > 0 || !has_row) {
            source += fmt::format("{0} cg_rest{1} = {2} / cg_size{1}, {3} = {2} - cg_rest{1} * cg_size{1};\n", index,
                                  dimension, rest, coordinate(dimension));
        }
        rest = fmt::format("cg_rest{}", dimension);
    }
    source += fmt::format("{} {} = {};\n", index, coordinate(space_.sizes.size() - 1), rest);
    for (size_t i = 0; i < space_.tensors.size(); ++i) {
        const iteration_space::access& tensor = space_.tensors[i];
        std::string position = tensor.offset != 0 ? fmt::format("cg_offset{}", i) : "0";
        for (size_t dimension = 0; dimension < space_.sizes.size(); ++dimension) {
            const dim stride = tensor.strides[dimension];
            if (stride != 0) position += " + " + coordinate(dimension);
            if (!is_fixed_stride(stride, dimension)) position += fmt::format(" * cg_stride{}_{}", i, dimension);
        }
        source += fmt::format("{} cg_at{} = {};\n", index, i, tensor.linear ? "cg_index" : position);
    }
    return source;
}

std::string snippet_writer::walk(std::string_view count, const std::string& row) const {
    if (space_.sizes.size() == 1) return fmt::format("{}const int cg_run = {};\n{}", locate(), count, row);
    return fmt::format("{0} cg_rest0 = cg_index / cg_size0, cg_column = cg_index - cg_rest0 * cg_size0;\n"
                       "#pragma unroll 1\n"
                       "for (int cg_left = {1}; cg_left > 0; ++cg_rest0, cg_column = 0) {{\n{2}"
                       "const int cg_run = min(cg_size0 - cg_column, ({0})cg_left);\n{3}"
                       "cg_index += cg_run, cg_left -= cg_run;\n}}\n",
                       index_type(), count, locate(true), row);
}

std::string snippet_writer::element(size_t tensor, std::string_view step) const {
    const dim stride = space_.tensors[tensor].strides.front();
    if (stride == 0) return fmt::format("cg_tensor{0}[cg_at{0}]", tensor);
    if (stride == 1) return fmt::format("cg_tensor{0}[cg_at{0} + {1}]", tensor, step);
    return fmt::format("cg_tensor{0}[cg_at{0} + {1} * cg_stride{0}_0]", tensor, step);
}

std::string snippet_writer::apply(const element_source& element_of, std::string_view value) const {
    const size_t output = setup_.tensors.size() - 1;
    if (copies_bits()) return fmt::format("{} = {};\n", element_of(output), element_of(0));
    std::vector<std::string> passed;
    if (setup_.takes_value) passed.emplace_back(value);
    for (size_t i = 0; i < output; ++i) passed.push_back(loaded_as(setup_.tensors[i].data_type, element_of(i)));
    for (size_t i = 0; i < bindings_.size(); ++i) passed.push_back(fmt::format("cg_parameter{}", i));
    const std::string result = "cg_unit_compute(" + joined(passed) + ")";
    return fmt::format("{} = {};\n", element_of(output), stored_as(setup_.tensors[output].data_type, result));
}

std::string snippet_writer::apply_at(std::string_view step, std::string_view value) const {
    return apply([&](size_t tensor) { return element(tensor, step); }, value);
}

} // namespace clgraft::core
