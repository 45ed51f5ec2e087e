#pragma once

#include "onnx/binder.hpp"

namespace clgraft::formats::onnx {

/// The later steps of an import, in their order. Users' code is translated once, since that gives notices and makes
/// names.
class translator {
public:
    /// Infers the types. The model must be flat and tidy, and have its groups replaced. Embedded kernels' files are in
    /// `folder`.
    translator(model& source, const onnx_options& options, std::filesystem::path folder);

    /// For each node that the model had then: empty, or why it cannot run at any sizes.
    const std::vector<std::string>& problems() const { return problems_; }

    /// Rewrites the model, and binds the nodes that this makes.
    void rewrite(binder& bindings);

    /// Refuses a node that cannot run.
    document to_document() const;

    /// As for binding_context.
    void finish() const { context_.finish(); }

private:
    /// Throws what `translate` will.
    translation attempt(const node& item);
    /// A bound node has been through `attempt`.
    translation translate(const node& item) const;
    std::string infer(size_t index);

    model& source_;
    const onnx_options& options_;
    std::filesystem::path folder_;
    typed_model typed_;
    binding_context context_;
    std::vector<std::string> problems_;
    /// By the node's outputs.
    std::map<std::vector<std::string>, translation> bound_;
    std::map<std::vector<std::string>, std::exception_ptr> failures_;
};

} // namespace clgraft::formats::onnx
