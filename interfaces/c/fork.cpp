#include "fork.hpp"

#include "ir/errors.hpp"

#include <pthread.h>

namespace clgraft::api {
namespace {

/// Written only in a new child, which has one thread.
bool forked = false;

} // namespace

void note_driver_use() {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { forked = true; });
    refuse_after_fork();
}

void refuse_after_fork() {
    if (!forked) return;
    core::fail(status::unsupported,
               "this process was made by fork() after a device had been opened, and drivers do not survive that. Start "
               "it anew (in Python: multiprocessing's \"spawn\"), or fork before making the first engine");
}

bool is_forked() { return forked; }

} // namespace clgraft::api
