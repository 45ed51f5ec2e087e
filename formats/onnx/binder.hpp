#pragma once

#include "onnx/binding.hpp"

namespace clgraft::formats::onnx {

/// Finds each node's binding, and then the bindings that found no node. Copies share the bindings, and count apart.
class binder {
public:
    explicit binder(const onnx_options& options);

    const std::vector<binding>& all() const { return *bindings_; }

    void bind(node& item);
    /// Binds the node, and tells whether it stays whole even if a function has its name.
    bool keeps(node& item);

    /// Empty for a group, and for a binding that has found a node or is in a library of which another has.
    std::string why_unmatched(const binding& item) const;
    void check_all_matched(const onnx_options& options) const;

private:
    void choose(node& item);
    std::string describe_miss(const binding& item) const;

    std::shared_ptr<const std::vector<binding>> bindings_;
    /// Each with what its first node has of the attributes in "when".
    std::map<const binding*, std::string> addressed_;
    std::set<const binding*> matched_;
    std::set<std::string> types_;
    std::set<std::string> names_;
};

} // namespace clgraft::formats::onnx
