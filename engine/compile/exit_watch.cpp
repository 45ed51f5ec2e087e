#include "compile/exit_watch.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace clgraft::core {
namespace {

std::atomic<bool> exiting = false;

/// exit() destroys its thread's own objects first. An exit handler would come too late for a static network, which
/// outlives what the driver sets up at its first launch.
void watch_main_thread() noexcept {
    struct watch {
        ~watch() { exiting = true; }
    };
    if (gettid() != getpid()) return;
    thread_local const watch until_exit;
}

[[gnu::constructor]] void watch_from_loading() { watch_main_thread(); }

} // namespace

bool is_exiting() { return exiting; }

void watch_for_exit() {
    watch_main_thread();
    static_cast<void>(std::atexit([] { exiting = true; }));
}

} // namespace clgraft::core
