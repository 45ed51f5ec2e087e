#pragma once

#include "backends/backend.hpp"

#include <optional>

namespace clgraft::core {

/// For a driver that does not choose: a local size that divides `global` and keeps within the limits on groups and on
/// their number. It wastes as few lanes of a warp as it can. Nothing if there is none. No global size may be zero.
std::optional<std::array<size_t, 3>> choose_local_size(const std::array<size_t, 3>& global, size_t max_group_size,
                                                       const driver::device_facts& device);

} // namespace clgraft::core
