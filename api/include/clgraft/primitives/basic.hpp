// The primitives that the engine itself knows, and the built-in elementwise ones.
#pragma once

#include <clgraft/primitive.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace clgraft {

struct input_layout : node_base {
    static constexpr std::string_view kind = "input_layout";
    clgraft::layout layout;

    input_layout() = default;
    input_layout(primitive_id name, clgraft::layout declared)
        : node_base{std::move(name)}, layout(std::move(declared)) {}

    static void fields(auto& self, auto&& field) {
        field("layout", self.layout, "What the caller's memory must have. Dimensions may be names.");
    }
};

struct data : node_base {
    static constexpr std::string_view kind = "data";
    clgraft::layout layout;
    blob values;

    data() = default;
    data(primitive_id name, clgraft::layout declared, blob bytes)
        : node_base{std::move(name)}, layout(std::move(declared)), values(std::move(bytes)) {}
    template <class T>
    data(primitive_id name, clgraft::layout declared, const std::vector<T>& elements)
        : data(std::move(name), std::move(declared), blob::copy_of(elements)) {
        if (!stores<T>(layout.data_type)) detail::refuse("the values of \"" + id + "\" are not " + to_string(layout));
    }
    /// Copies what a clgraft::memory holds now.
    template <class Memory>
    data(primitive_id name, const Memory& memory) : data(std::move(name), memory.get_layout(), memory.read_bytes()) {}

    static void fields(auto& self, auto&& field) {
        field("layout", self.layout, "How kernels see the values.");
        field("values", self.values, "The elements, dense and in logical order. In JSON: numbers, or `file` instead.");
    }
};

struct elementwise : node_base {
    static constexpr std::string_view kind = "elementwise";
    std::string expression;
    clgraft::data_type data_type = clgraft::data_type::unset;
    named_reals parameters;
    std::vector<std::string> input_names;

    elementwise() = default;
    elementwise(primitive_id name, std::vector<primitive_id> inputs, std::string snippet,
                clgraft::data_type result = clgraft::data_type::unset, named_reals initial = {})
        : node_base{std::move(name), std::move(inputs)}, expression(std::move(snippet)), data_type(result),
          parameters(std::move(initial)) {}

    static void fields(auto& self, auto&& field) {
        field("expression", self.expression, "A scalar expression, or statements that end in `return`.");
        field("data_type", self.data_type, "The result's type; unset: that of input 0.");
        field("parameters", self.parameters, "Floats that the snippet can name and that can change between runs.");
        field("input_names", self.input_names, "What the snippet calls its inputs; none: `x0`, `x1`, ...");
    }
};

struct custom_op : node_base {
    static constexpr std::string_view kind = "custom_op";
    std::string custom_op_id;
    std::vector<layout> output_layouts;
    blob data;
    data_type compute_data_type = data_type::unset;

    custom_op() = default;
    custom_op(primitive_id name, std::vector<primitive_id> inputs, std::string op_id, std::vector<layout> outputs,
              blob bytes = {}, data_type compute = data_type::unset)
        : node_base{std::move(name), std::move(inputs)}, custom_op_id(std::move(op_id)),
          output_layouts(std::move(outputs)), data(std::move(bytes)), compute_data_type(compute) {}

    static void fields(auto& self, auto&& field) {
        field("custom_op_id", self.custom_op_id, "The implementation, as `plugin.operation`.");
        field("output_layouts", self.output_layouts, "One for each output. The implementation may infer unset parts.");
        field("data", self.data, "Opaque bytes for the implementation. In JSON: a string, or a list of bytes.");
        field("compute_data_type", self.compute_data_type, "Unset: the graph's default.");
    }
};

struct reorder : node_base {
    static constexpr std::string_view kind = "reorder";
    layout output_layout;

    reorder() = default;
    reorder(primitive_id name, primitive_id source, layout target)
        : node_base{std::move(name), {std::move(source)}}, output_layout(std::move(target)) {}

    static void fields(auto& self, auto&& field) {
        field("output_layout", self.output_layout, "An unset type is the input's. A shape must be the input's.");
    }
};

struct gelu : node_base {
    static constexpr std::string_view kind = "gelu";
    std::string approximate = "none";

    gelu() = default;
    gelu(primitive_id name, primitive_id source, std::string form = "none")
        : node_base{std::move(name), {std::move(source)}}, approximate(std::move(form)) {}

    static void fields(auto& self, auto&& field) {
        field("approximate", self.approximate, "`none` for the exact form, or `tanh`.");
    }
};

struct activation : node_base {
    static constexpr std::string_view kind = "activation";
    std::string function;
    named_reals constants;

    activation() = default;
    activation(primitive_id name, primitive_id source, std::string function_name, named_reals values = {})
        : node_base{std::move(name), {std::move(source)}}, function(std::move(function_name)),
          constants(std::move(values)) {}

    static void fields(auto& self, auto&& field) {
        field("function", self.function, "One of the functions below.");
        field("constants", self.constants, "Values for the function's constants, in place of their defaults.");
    }
};

struct eltwise : node_base {
    static constexpr std::string_view kind = "eltwise";
    std::string mode;

    eltwise() = default;
    eltwise(primitive_id name, std::vector<primitive_id> inputs, std::string operation)
        : node_base{std::move(name), std::move(inputs)}, mode(std::move(operation)) {}

    static void fields(auto& self, auto&& field) { field("mode", self.mode, "One of the modes below."); }
};

} // namespace clgraft
