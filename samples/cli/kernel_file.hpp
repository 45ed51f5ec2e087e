// A lone kernel file as a model.
#pragma once

#include "commands.hpp"

#include <clgraft/clgraft.hpp>

namespace cli {

struct kernel_model {
    clgraft::topology graph;
    /// The flags that were left to defaults which only a checked run can confirm, with the values taken.
    std::vector<std::string> guesses = {};
    /// What --save-topology asks for.
    std::string saved_text = {};
};

bool is_kernel_file(const std::string& path);

/// Binds the kernel's parameters to the flags by name. The topology's inputs and outputs have the parameters' names.
kernel_model load_kernel_file(const clgraft::engine& engine, const options& given);

} // namespace cli
