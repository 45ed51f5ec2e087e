#pragma once

#include "ir/expression.hpp"

#include <clgraft/custom_gpu_primitive.hpp>

namespace clgraft::core {

/// Refuses what is wrong with a descriptor at every shape and on every device. Only the dimensions' names are read.
void check_descriptor(const custom_gpu_primitive& kernel, const named_sizes& dimensions);

} // namespace clgraft::core
