#pragma once

#include "commands.hpp"

#include <clgraft/clgraft.hpp>

#include <map>

namespace cli {

/// Reads the inputs' files. With `generate`, an input without one gets seeded random floats, a sequence or zeros.
std::map<std::string, clgraft::memory> make_inputs(const clgraft::engine& engine, const clgraft::program& compiled,
                                                   const options& given, bool generate);

void set_parameters(clgraft::network& network, const std::vector<std::string>& assignments);

} // namespace cli
