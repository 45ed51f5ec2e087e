#pragma once

#include "runtime/bound_task.hpp"
#include "runtime/check/entries.hpp"
#include "runtime/check/guarded_buffer.hpp"
#include "runtime/check/simulator.hpp"

namespace clgraft::core {

/// For each value of a plan: its storage, while a checked run needs it.
using host_values = std::vector<byte_list>;

/// Launches a kernel or host operator several times, each time on fresh copies of its inputs, and adds its faults to
/// the report. Sets its outputs in `values`, with zeros for what it left unwritten, so that no fault spreads to other
/// nodes. Without `counts_strays` it may be faster, and report only the first few writes outside a buffer.
void check_task(const task& planned, bound_task& bound, driver::device& device, simulator* watching,
                host_values& values, std::vector<check_entry>& report, bool counts_strays = true);

/// The NaNs, and then the infinities, outside the padding.
std::array<element_tally, 2> find_not_finite(const layout& described, const byte_list& storage);

/// For each element of the storage, whether it is padding. Empty if there is none.
std::vector<bool> padding_mask(const layout& described);

} // namespace clgraft::core
