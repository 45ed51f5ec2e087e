#include "engines.hpp"

#include <array>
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

shared_engine::shared_engine(const engine_config& config) : engine_(config), device_(engine_.device()) {
    watch_for_exit();
}

shared_engine& shared_engine::of(const std::string& device_spec, const std::string& cache_dir,
                                 const std::string& tuning_file) {
    engine_config config{.cache_dir = cache_dir, .tuning_file = tuning_file};
    if (cache_dir.empty() && tuning_file.empty()) {
        config.device = device_spec;
    } else {
        config.native_context = of(device_spec).get().native().context;
    }
    static std::mutex mutex;
    static auto& engines = *new std::map<std::array<std::string, 3>, shared_engine*>;
    const std::lock_guard lock(mutex);
    shared_engine*& known = engines[{device_spec, cache_dir, tuning_file}];
    if (known == nullptr) known = new shared_engine(config);
    return *known;
}

void shared_engine::note_run() {
    const uint64_t compiles = engine_.get_cache_stats().compiles;
    if (stored_compiles_.exchange(compiles) != compiles) engine_.flush_cache();
    std::call_once(first_run_, watch_for_exit);
}

} // namespace clgraft::ort
