#pragma once

#include "runtime/bound_task.hpp"

namespace clgraft::core {

/// The arguments that are small tensors of settings and no constants: their sizes in bytes, by position.
std::map<size_t, size_t> inputs_with_settings(const task& planned, const plan& owner);

/// Checks a kernel with a guessed output on the inputs in `buffers`, once its queue's work has ended. Refuses a misfit
/// with the guess's advice. The task's buffer arguments must be bound again afterwards.
void check_guess(const task& planned, bound_task& bound, driver::device& device, const buffer_table& buffers);

} // namespace clgraft::core
