// A lone kernel file as a model.
#pragma once

#include "commands.hpp"

#include <clgraft/clgraft.hpp>

namespace cli {

struct kernel_model {
    clgraft::topology graph;
    /// The flags that were left to defaults, with the values taken. The graph marks their outputs as guessed.
    std::vector<std::string> guesses = {};
    /// By parameter: the topology's input.
    std::map<std::string, std::string> input_ids = {};
    /// By output: see clgraft_array_get_record.
    std::map<std::string, std::string> records = {};
};

bool is_kernel_file(const std::string& path);
bool is_cuda_file(const std::string& path);

/// Hands the flags to the library's binder.
kernel_model load_kernel_file(const clgraft::engine& engine, const options& given);

/// The same nodes with no output marked as guessed. The list of outputs is not copied.
clgraft::topology without_guesses(const clgraft::topology& graph);

/// Does what --save-topology asks for. `outputs` are as for topology::set_outputs.
void save_kernel_topology(const clgraft::topology& graph, const std::vector<std::string>& outputs,
                          const options& given);

} // namespace cli
