#pragma once

namespace clgraft::core {

/// Whether exit() has begun, so that a driver's compiler may be gone: PoCL's lives in static objects.
bool is_exiting();

/// Lets `is_exiting` see an exit() on another thread than the main one, before the static objects that exist by now are
/// destroyed. Each call takes an exit handler.
void watch_for_exit();

} // namespace clgraft::core
