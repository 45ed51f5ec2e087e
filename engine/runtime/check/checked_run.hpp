#pragma once

#include "runtime/bound_plan.hpp"

namespace clgraft::core {

/// Runs a checked program's plan to its end, one task at a time and the folded ones first, and returns what it found.
/// Tensors wait on the host between tasks, so a faulty kernel can harm neither another nor the caller's memories.
/// The inputs must be ready in the order of the main queue. `terminate` is polled before each task.
std::vector<check_entry> run_checked(bound_plan& bound, const network_resources& resources,
                                     const std::vector<std::shared_ptr<memory>>& inputs,
                                     const std::vector<std::shared_ptr<memory>>& outputs,
                                     const std::atomic<bool>& terminate);

} // namespace clgraft::core
