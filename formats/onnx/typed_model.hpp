#pragma once

#include "onnx/passes.hpp"
#include "passes/infer.hpp"
#include "rewrites/matcher.hpp"

namespace clgraft::formats::onnx {

/// What holds for a tensor at every input shape. Either part may be unknown.
struct facts {
    data_type type = data_type::unset;
    std::optional<size_t> rank = {};
};

/// A model's tensors as the engine infers them. Where that cannot tell, the model's own declarations stand in.
class typed_model {
public:
    explicit typed_model(const model& source);

    /// `made` is what stands for the node at this index, or null if nothing can. Returns why that cannot run at any
    /// sizes.
    std::optional<error> add(size_t index, const translation* made);

    /// For an operator that a rewrite has made.
    void add(const node& item);

    facts of(const std::string& name) const;
    layout layout_of(const std::string& name) const { return types_.describe(find(name)); }
    /// The type of output 0 of a node that is not in the model. Unset if it cannot be inferred.
    data_type type_given_by(const node& item);

    /// Its nodes are named by their indices in the model.
    const primitives::rewrites::typed_graph& graph() const { return graph_; }
    /// The first of the model's tensors that has this value. Empty for one inside a node.
    std::string name_of(core::value_id id) const;

    /// A name that no tensor has, and that none will be given after this.
    std::string claim_name(const std::string& wanted);
    /// The model does not get it until `take_constants`. Returns its name.
    std::string add_constant(const std::string& wanted, tensor held);
    std::map<std::string, tensor> take_constants() { return std::exchange(added_, {}); }

private:
    core::inference::outcome infer(const std::string& id, const translation& made);
    void set(const std::string& name, core::inference::tensor found);
    core::inference::tensor find(const std::string& name) const;

    const model& source_;
    core::inference types_;
    primitives::rewrites::typed_graph graph_;
    std::map<std::string, core::inference::tensor> tensors_;
    std::map<core::value_id, std::string> names_;
    std::map<std::string, tensor> added_;
    std::set<std::string> graph_outputs_;
    name_numbers numbers_;
};

/// Tells each loop what it gives if it makes no turn. A size that the inputs do not decide becomes zero.
void describe_empty_loops(model& target, const typed_model& typed);

/// Puts Gelu, LayerNormalization, RMSNormalization and Attention in place of the nodes that spell them out, and folds a
/// BatchNormalization into its Conv. All nodes must have been added to `typed`. What is left unread stays until the
/// model is tidied.
void rewrite(model& target, typed_model& typed);
/// Makes one product of those that project one tensor to queries, keys and values, or to the halves of a gated unit. It
/// follows `rewrite`.
void merge_products(model& target, typed_model& typed);

} // namespace clgraft::formats::onnx
