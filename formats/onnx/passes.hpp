// The steps from a model as it was read to a document, in their order.
#pragma once

#include "document.hpp"
#include "onnx/model.hpp"

#include <functional>
#include <set>

namespace clgraft::formats::onnx {

std::set<std::string> tensor_names(const model& source);

/// Replaces each call of a model-local function with its body, unless `keep` wants the call. That sees every node, a
/// call with its function's defaults among its attributes. Inner nodes and tensors are named "CALL/NAME". Each If, Loop
/// and Scan that is not bound gives way to the nodes of its bodies too, which keep their names.
void flatten(model& target, const std::function<bool(node&)>& keep);

/// Turns Constant nodes into constants, and drops what feeds no output. Refuses a tensor with no source, or with two.
void tidy(model& target);

/// Lets one NonZero serve all that read the same tensor, as PyTorch exports one for each use of a mask. Their results
/// then have one length, which the host reads once. The others stay until the model is tidied.
void merge_selections(model& target);

/// The indices of the model's nodes, each after those that it needs. A cycle is only refused later.
std::vector<size_t> in_order(const model& source);

/// Makes these tensors outputs too.
void add_taps(model& target, const std::vector<std::string>& names);

/// What stands for a node, without an id or inputs.
struct translation {
    any_primitive described;
    /// The tensors that it reads.
    std::vector<std::string> inputs;
    /// An operator of ONNX's whose outputs are among those tensors.
    std::optional<node> companion = {};
    /// The tensors that it writes, unless they are the node's outputs in their order. A name may be empty.
    std::optional<std::vector<std::string>> outputs = {};
    /// For an implementation of several nodes: what its id has after the node's name, and the nodes before it.
    std::string suffix = {};
    std::vector<translation> earlier = {};

    const std::vector<std::string>& outputs_for(const node& source) const {
        return outputs ? *outputs : source.outputs;
    }

    /// All its parts, itself last.
    void for_each(auto&& action) const {
        for (const translation& part : earlier) action(part);
        action(*this);
    }
};

/// Whether a tensor's sizes are all numbers in a model whose inputs' are not. They may be left from before those were
/// given names.
bool may_be_stale(const std::vector<std::optional<expr>>& sizes, const model& owner);

/// The sizes that are known, and those of input 0 for the rest.
expr_list sizes_or_those_of_input(const std::vector<std::optional<expr>>& sizes);

/// Whether it is an attribute that the kinds "onnx.<type>" have beside ONNX's.
inline bool is_node_setting(std::string_view name) {
    return name == "opset" || name == "output_count" || name == "absent_inputs" || name == "absent_outputs";
}

/// How many outputs it has. One of ONNX's operators has `usual`, unless it says otherwise.
size_t output_count(const any_primitive& described, size_t usual);

/// The node as the kind "onnx.<type>".
translation translate_operator(const node& source);
/// Whether that kind takes the node's attributes and its number of inputs.
bool is_accepted(const node& source);

/// The graph's inputs and outputs keep their names. Nodes keep theirs, with "#2" and so on where one is taken.
document make_document(const model& source, const std::function<translation(const node&)>& translate);

} // namespace clgraft::formats::onnx
