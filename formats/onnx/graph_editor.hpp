// What the passes that recognise patterns ask of a model, and the changes that they make.
#pragma once

#include "onnx/facts.hpp"

#include <set>

namespace clgraft::formats::onnx {

/// A node that loses its readers stays until the model is tidied, and still counts as a reader.
class graph_editor {
public:
    explicit graph_editor(model& target);

    std::vector<node>& nodes() { return target_.nodes; }
    facts facts_of(const std::string& name) const { return facts_.of(name); }
    /// Null for an input or a constant.
    node* writer(const std::string& name) const;
    const std::vector<node*>& readers(const std::string& name) const;
    /// The constant, seen through any Identity nodes; otherwise null.
    const tensor* constant(const std::string& name) const;
    /// Whether nothing outside `group` sees this node's outputs.
    bool is_private(const node& item, const std::set<const node*>& group) const;

    /// These return the new tensor's name.
    std::string add_constant(const std::string& wanted, tensor held);
    std::string add_before(const node& position, node added);
    /// Puts the added nodes into the model. Pointers to nodes end here.
    void finish();

private:
    std::string claim(const std::string& wanted);

    model& target_;
    fact_table facts_;
    std::map<std::string, node*> writers_;
    name_numbers numbers_;
    std::map<std::string, std::vector<node*>> readers_;
    std::map<const node*, std::vector<node>> added_;
};

/// The elements as doubles. `limit` spares the work on a large tensor, which gives none.
std::vector<double> elements_of(const tensor& held, size_t limit);

/// Whether it has ONNX's meaning, this many inputs, one output, and no attributes but these.
bool is_plain(const node& item, std::string_view type, size_t inputs, const std::set<std::string>& attributes = {});

} // namespace clgraft::formats::onnx
