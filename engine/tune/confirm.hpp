#pragma once

#include "runtime/memory.hpp"
#include "runtime/program.hpp"

namespace clgraft::core {

/// Compares each of these winners with its node's default, apart from any network and on copies of a run's inputs, and
/// tells the program's winners the outcome. `terminate` is polled between launches.
void confirm_winners(program& compiled, const std::vector<presumed_winner>& presumed,
                     const std::vector<std::shared_ptr<memory>>& inputs, const parameter_values& parameters,
                     const std::atomic<bool>& terminate);

} // namespace clgraft::core
