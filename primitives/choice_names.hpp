#pragma once

#include "ir/lowering.hpp"

namespace clgraft::primitives {

/// Refuses a selection whose node or choice could not exist at any shape, on any device or in any branch. Lowering is
/// more exact, but can judge only a plan that has all of the nodes.
void check_choice_names(const std::vector<core::node>& nodes, const core::selection& chosen);

} // namespace clgraft::primitives
