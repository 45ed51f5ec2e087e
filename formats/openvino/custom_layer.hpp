// One of OpenVINO's custom GPU layers, as its XML describes it.
#pragma once

#include "onnx/binding.hpp"

namespace clgraft::formats::onnx {

struct custom_layer {
    struct macro {
        std::string name;
        /// What follows the name in its own attribute.
        std::string lead;
        std::string attribute;
        std::string default_value;
        /// In lower case and without spaces, as in "int" or "float[]". It may be empty.
        std::string type;
        /// The constant input whose values it takes, in place of an attribute.
        std::optional<size_t> port;
    };

    struct buffer {
        enum class role { input, output, internal, weights };
        role kind = role::input;
        size_t port = 0;
        /// Empty for BFYX and ANY.
        axis_order order = {};
        /// For an internal buffer, a formula; for weights, their name.
        std::string text = {};
    };

    /// Has the source, entry point and options.
    custom_gpu_primitive kernel;
    std::vector<macro> macros;
    /// In the order of the kernel's parameters.
    std::vector<buffer> buffers;
    std::vector<std::string> global;
    std::vector<std::string> local;
    /// The input whose shape the formulas see. Empty: output 0.
    std::optional<size_t> size_source;
    /// What makes no difference to the kernel.
    std::set<std::string> ignored_attributes;
    std::set<size_t> ignored_inputs;
};

/// Turns a formula over B, F, Y and X into an expression. Refuses any other name.
expr work_size(const std::string& formula, const std::array<std::string, 4>& sizes);
/// Turns a formula over INPUT0_DIMS[i] into an expression.
std::string internal_size(const std::string& formula);

translation translate_custom_layer(const custom_layer& layer, const node& source, binding_context& context);

} // namespace clgraft::formats::onnx
