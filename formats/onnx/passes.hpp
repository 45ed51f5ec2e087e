// The steps from a model as it was read to a document, in their order.
#pragma once

#include "document.hpp"
#include "onnx/model.hpp"

#include <functional>

namespace clgraft::formats::onnx {

/// Replaces each call of a model-local function with its body, unless `keep` wants the call. That sees every node, a
/// call with its function's defaults among its attributes. Inner nodes and tensors are named "CALL/NAME".
void inline_functions(model& target, const std::function<bool(node&)>& keep);

/// Turns Constant nodes into constants, and drops what feeds no output. Refuses a tensor with no source, or with two.
void tidy(model& target);

/// What stands for a node, without an id or inputs.
struct translation {
    any_primitive described;
    /// The tensors that it reads.
    std::vector<std::string> inputs;
    /// An operator of ONNX's whose outputs are among those tensors.
    std::optional<node> companion = {};
};

/// Whether a tensor's sizes are all numbers in a model whose inputs' are not. They may be left from before those were
/// given names.
bool may_be_stale(const std::vector<std::optional<expr>>& sizes, const model& owner);

/// The sizes that are known, and those of input 0 for the rest.
expr_list sizes_or_those_of_input(const std::vector<std::optional<expr>>& sizes);

/// Whether it is an attribute that the kinds "onnx.<type>" have beside ONNX's.
inline bool is_node_setting(std::string_view name) {
    return name == "opset" || name == "output_count" || name == "absent_inputs";
}

/// The node as the kind "onnx.<type>".
translation translate_operator(const node& source);

/// The graph's inputs and outputs keep their names. Nodes keep theirs, with "#2" and so on where one is taken.

document make_document(const model& source, const std::function<translation(const node&)>& translate);

} // namespace clgraft::formats::onnx
