#pragma once

#include "runtime/memory.hpp"
#include "runtime/program.hpp"

#include <clgraft/tuning.hpp>

namespace clgraft::core {

/// clgraft_tune gives the contract.
std::string tune(program& compiled, const std::map<std::string, std::shared_ptr<memory>>& inputs,
                 const tuning_options& options);

} // namespace clgraft::core
