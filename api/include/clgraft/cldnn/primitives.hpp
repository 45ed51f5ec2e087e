#pragma once

#include <clgraft/cldnn/memory.hpp>
#include <clgraft/primitives/basic.hpp>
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
        std::vector<clgraft::kernel_argument> arguments;
        for (const cldnn_arg& item : kernel_arguments) {
            // clDNN has one output, and lets a parameter point to any type.
            const auto tensor = item.arg_type == arg_input ? clgraft::arg::input(item.index) : clgraft::arg::output(0);
            arguments.push_back(tensor.reinterpreted());
        }
        graph.add(clgraft::custom_gpu_primitive(id, input, kernels_code, kernel_entry_point, arguments, build_options,
                                                output_layout.to_clgraft(), gws, lws));
        return output_layout;
    }
};

} // namespace cldnn
