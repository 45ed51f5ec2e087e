#pragma once

namespace clgraft::core {

/// Whether exit() has begun, so that a driver's compiler may be gone: PoCL's lives in static objects.
bool is_exiting();

/// Call it after a driver has compiled. It lets `is_exiting` see an exit() on another thread than the main one, as far
/// as the order of exit handlers allows.
void watch_for_exit();

} // namespace clgraft::core
