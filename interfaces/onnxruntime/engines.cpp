#include "engines.hpp"

#include <cstdlib>
#include <map>

namespace clgraft::ort {
namespace {

std::atomic<bool> exiting = false;

/// Exit handlers run latest first, so this one runs before the destructors of all that a driver has set up so far.
void watch_for_exit() {
    if (std::atexit([] { exiting = true; }) != 0) throw std::bad_alloc();
}

} // namespace

bool is_exiting() { return exiting; }

shared_engine::shared_engine(const std::string& device_spec)
    : engine_(engine_config{.device = device_spec}), device_(engine_.device()) {
    watch_for_exit();
}

shared_engine& shared_engine::of(const std::string& device_spec) {
    static std::mutex mutex;
    static auto& engines = *new std::map<std::string, shared_engine*>;
    const std::lock_guard lock(mutex);
    shared_engine*& known = engines[device_spec];
    if (known == nullptr) known = new shared_engine(device_spec);
    return *known;
}

void shared_engine::note_run() {
    const uint64_t compiles = engine_.get_cache_stats().compiles;
    if (stored_compiles_.exchange(compiles) != compiles) engine_.flush_cache();
    std::call_once(first_run_, watch_for_exit);
}

} // namespace clgraft::ort
