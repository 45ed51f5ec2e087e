// Tensors that stay on the device: each run's output is the next run's input.
#pragma once

#include "passes/validate.hpp"

namespace clgraft::core {

struct carried_tensor {
    /// Indices among the topology's outputs and inputs.
    size_t output = 0;
    size_t input = 0;
    /// Along which it grows. It is the outermost in memory, so that what is appended moves nothing.
    std::optional<size_t> axis = {};
    /// Before the first run: empty along that axis. Its other sizes are expressions over the dimensions.
    layout start = {};
};

/// Each assignment is "OUTPUT=INPUT", where "*" stands for the same text on both sides. Gives those tensors their
/// order.
std::vector<carried_tensor> carry(checked_topology& target, const std::vector<std::string>& assignments);

} // namespace clgraft::core
