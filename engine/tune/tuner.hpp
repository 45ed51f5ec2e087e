#pragma once

#include "runtime/memory.hpp"
#include "runtime/program.hpp"

#include <clgraft/tuning.hpp>

namespace clgraft::core {

/// clgraft_network_tune gives the contract. The inputs are in the program's order, and fit it.
std::string tune(program& compiled, const std::vector<std::shared_ptr<memory>>& inputs,
                 const parameter_values& parameters, const tuning_options& options);

/// clgraft_tune gives the contract.
std::string tune(program& compiled, const std::map<std::string, std::shared_ptr<memory>>& inputs,
                 const tuning_options& options);

} // namespace clgraft::core
