// How stored results find their nodes.
#pragma once

#include "plan/plan.hpp"
#include "plan/tuning_file.hpp"

namespace clgraft::core {

/// A kernel's entry point, or another node's type.
const std::string& kind_of(const node& item);

/// Tells the builder's current node from any that could give other results or run at another speed. It depends on no id
/// and no path.
std::string node_key(const node& item, const lowering& builder, const value_list& inputs, source_library& sources);

/// What these choices of one node came to.
selection selection_of(std::span<const choice> choices);

/// As make_plan, with the results' choices. A node gets all of its entry or none: one that does not fit or does not
/// build is passed over, and so is one of whose choices the user has made.
plan make_tuned_plan(const plan_recipe& recipe, const tuning_results& results, const std::vector<layout>& inputs,
                     const input_reader& read_input, source_library& sources);

} // namespace clgraft::core
