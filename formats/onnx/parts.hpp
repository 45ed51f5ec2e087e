// A model that another runtime shares. <clgraft/onnx_parts.h> gives the contracts.
#pragma once

#include "onnx/binder.hpp"

namespace clgraft::formats::onnx {

struct verdict {
    std::string problem = {};
    bool is_bound = false;
    size_t unit = 0;
};

/// Groups are replaced in the whole model, since a group's copies may lie in other parts. Each part is typed and
/// rewritten on its own, for the inputs that it is given.
class divisible_model {
public:
    divisible_model(std::span<const std::byte> bytes, const lent_weights& lent, onnx_options options);

    const std::vector<verdict>& verdicts() const { return verdicts_; }
    const std::vector<std::string>& unmatched() const { return unmatched_; }

    document import_part(const onnx_group& ends, const std::vector<layout>& layouts) const;

private:
    class surveyor;

    onnx_options options_;
    /// As it was before any pattern had been recognised.
    binder bindings_;
    model whole_;
    std::vector<verdict> verdicts_;
    std::vector<std::string> unmatched_;
    /// The outputs of the recognised patterns that are bound.
    std::set<std::string> bound_patterns_;
};

} // namespace clgraft::formats::onnx
