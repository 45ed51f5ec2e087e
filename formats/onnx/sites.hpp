// Keeps a copy of what a binding replaces, so that the two can be compared.
#pragma once

#include "onnx/binding.hpp"

namespace clgraft::formats::onnx {

/// Gives the outputs of each group that a binding points at to one bound node. The model must be tidy, and is again.
void replace_groups(model& target, const std::vector<binding>& bindings, const std::set<const binding*>& left_out = {});

/// Makes sites of the single nodes whose bindings ask for a proof, or with `of_all`, of every bound node.
void keep_originals(model& target, typed_model& typed, bool of_all);

} // namespace clgraft::formats::onnx
