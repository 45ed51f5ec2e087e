#pragma once

#include <clgraft/cldnn/memory.hpp>
#include <clgraft/primitives/basic.hpp>
#include <clgraft/signature.hpp>
#include <clgraft/topology.hpp>

// clDNN has these outside any namespace.
enum cldnn_arg_type { arg_input, arg_output };
using cldnn_arg_index = uint32_t;
struct cldnn_arg {
    cldnn_arg_type arg_type;
    cldnn_arg_index index;
};

namespace cldnn {

using primitive_id = std::string;

/// Each primitive has an `add_to(graph, input layouts)`, which adds its clgraft nodes and returns its output's layout.
struct primitive {
    primitive_id id;
    std::vector<primitive_id> input;

    operator primitive_id() const { return id; }
};

struct input_layout : primitive {
    cldnn::layout layout;

    input_layout(const primitive_id& name, const cldnn::layout& declared) : primitive{name, {}}, layout(declared) {}

    cldnn::layout add_to(clgraft::topology& graph, const std::vector<cldnn::layout>& /*inputs*/) const {
        graph.add(clgraft::input_layout(id, layout.to_clgraft()));
        return layout;
    }
};

/// The memory is not copied: a run sees what it holds then, padding included.
struct data : primitive {
    memory mem;

    data(const primitive_id& name, memory values) : primitive{name, {}}, mem(std::move(values)) {}

    layout add_to(clgraft::topology& graph, const std::vector<layout>& inputs) const {
        return input_layout(id, mem.get_layout()).add_to(graph, inputs);
    }
};

/// The size is always the input's.
struct reorder : primitive {
    format output_format;
    data_types output_data_type;
    padding output_padding;

    reorder(const primitive_id& name, const primitive_id& source, format named, data_types type)
        : primitive{name, {source}}, output_format(named), output_data_type(type) {}
    reorder(const primitive_id& name, const primitive_id& source, const layout& target)
        : primitive{name, {source}}, output_format(target.format), output_data_type(target.data_type),
          output_padding(target.data_padding) {}

    layout add_to(clgraft::topology& graph, const std::vector<layout>& inputs) const {
        if (output_padding && output_padding.filling_value() != 0)
            clgraft::detail::refuse("a reorder pads with zeros; for another filling value, use a custom_gpu_primitive");
        const layout result(output_data_type, output_format, inputs.at(0).size, output_padding);
        graph.add(clgraft::reorder(id, input.at(0), result.to_clgraft()));
        return result;
    }
};

enum class eltwise_mode : int32_t { sum, sub, max, prod, div, min, pow };

/// The output has the type and the format of input 0.
struct eltwise : primitive {
    eltwise_mode mode;

    eltwise(const primitive_id& name, const std::vector<primitive_id>& inputs, eltwise_mode operation)
        : primitive{name, inputs}, mode(operation) {}
    eltwise(const primitive_id& name, const primitive_id& first, const primitive_id& second, eltwise_mode operation)
        : primitive{name, {first, second}}, mode(operation) {}

    layout add_to(clgraft::topology& graph, const std::vector<layout>& inputs) const {
        if (inputs.size() < 2) clgraft::detail::refuse("an eltwise takes at least two inputs");
        std::vector<tensor::value_type> sizes = inputs.front().size.sizes();
        for (const layout& other : inputs) {
            for (size_t axis = 0; axis < sizes.size(); ++axis) {
                if (sizes[axis] == 1) sizes[axis] = other.size.sizes()[axis];
            }
        }
        const layout result(inputs.front().data_type, inputs.front().format, sizes);
        const char* name = std::array{"sum", "sub", "max", "prod", "div", "min", "pow"}.at(static_cast<size_t>(mode));
        const primitive_id in_logical_order = id + " (before its reorder)";
        graph.add(clgraft::eltwise(in_logical_order, input, name),
                  clgraft::reorder(id, in_logical_order, result.to_clgraft()));
        return result;
    }
};

struct custom_gpu_primitive : primitive {
    std::vector<std::string> kernels_code;
    std::string kernel_entry_point;
    std::vector<cldnn_arg> kernel_arguments;
    std::string build_options;
    layout output_layout;
    std::vector<size_t> gws;
    std::vector<size_t> lws;

    custom_gpu_primitive(const primitive_id& name, const std::vector<primitive_id>& inputs,
                         std::vector<std::string> code, std::string entry_point, std::vector<cldnn_arg> arguments,
                         std::string options, const layout& output, const std::vector<size_t>& global_size = {},
                         std::vector<size_t> local_size = {})
        : primitive{name, inputs}, kernels_code(std::move(code)), kernel_entry_point(std::move(entry_point)),
          kernel_arguments(std::move(arguments)), build_options(std::move(options)), output_layout(output),
          gws(global_size.empty() ? std::vector{output.count()} : global_size), lws(std::move(local_size)) {}

    layout add_to(clgraft::topology& graph, const std::vector<layout>& /*inputs*/) const {
        graph.add(to_clgraft());
        return output_layout;
    }

    /// Refuses a parameter that would read a tensor's numbers as numbers of another type.
    void check_element_types(const engine& owner, const std::vector<layout>& inputs) const {
        clgraft::custom_gpu_primitive kernel = to_clgraft();
        for (const layout& item : inputs) kernel.input_layouts.push_back(item.to_clgraft());
        for (const clgraft::kernel_signature& signature : read_signatures(owner.to_clgraft(), kernel)) {
            for (size_t i = 0; signature.entry_point == kernel_entry_point && i < kernel_arguments.size(); ++i) {
                const cldnn_arg& argument = kernel_arguments[i];
                const layout& tensor = argument.arg_type == arg_input ? inputs.at(argument.index) : output_layout;
                const clgraft::kernel_parameter& declared = signature.parameters.at(i);
                if (!misreads(declared.underlying_type, tensor.data_type)) continue;
                const std::string meaning =
                    declared.type == declared.underlying_type ? "" : ", which is " + declared.underlying_type;
                clgraft::detail::refuse("argument " + std::to_string(i) + " holds " +
                                        data_type_traits::name(tensor.data_type) + ", but the parameter \"" +
                                        declared.name + "\" points to " + declared.type + meaning +
                                        ". Change one of the two, or declare a pointer to void and cast it");
            }
        }
    }

private:
    /// clDNN's kernels take any tensor's bits as bytes or unsigned integers, an f16's as short too, and several bytes
    /// at once as a wider integer.
    static bool misreads(const std::string& pointed_to, data_types type) {
        const std::string scalar = pointed_to.substr(0, pointed_to.find_first_of("0123456789"));
        const bool is_bytes = data_type_traits::size_of(type) == 1;
        if (scalar == "float") return type != data_types::f32;
        if (scalar == "half") return type != data_types::f16;
        if (scalar == "short") return type != data_types::f16 && !is_bytes;
        if (scalar == "int") return type != data_types::i32 && !is_bytes;
        if (scalar == "long") return type != data_types::i64 && !is_bytes;
        return scalar == "double";
    }

    clgraft::custom_gpu_primitive to_clgraft() const {
        std::vector<clgraft::kernel_argument> arguments;
        for (const cldnn_arg& item : kernel_arguments) {
            // clDNN has one output. Its rule for types is looser than clgraft's: see check_element_types.
            auto tensor = item.arg_type == arg_input ? clgraft::arg::input(item.index) : clgraft::arg::output(0);
            if (const padding& margins = output_layout.data_padding; item.arg_type != arg_input && margins)
                tensor = tensor.filled(margins.filling_value());
            arguments.push_back(tensor.reinterpreted());
        }
        return {id,  input, kernels_code, kernel_entry_point, arguments, build_options, output_layout.to_clgraft(),
                gws, lws};
    }
};

} // namespace cldnn
