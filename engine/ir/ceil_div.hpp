#pragma once

#include <cstdint>

namespace clgraft::core {

/// The divisor is positive.
inline int64_t ceil_div(int64_t size, int64_t share) { return size / share + (size % share > 0 ? 1 : 0); }

} // namespace clgraft::core
