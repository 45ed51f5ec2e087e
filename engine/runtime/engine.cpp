#include "runtime/engine.hpp"

#include "backends/devices.hpp"
#include "ir/files.hpp"

#include <cstdlib>

namespace clgraft::core {

engine::engine(const engine_config& config)
    : observer_{config.on_launch, config.launch_user_data}, caller_queue_(config.native_queue),
      tuning_(config.tuning_file) {
    if (config.disk_cache) services_.disk.emplace(config.cache_dir, config.cache_limit_bytes);
    if (config.on_progress != nullptr) {
        services_.on_progress = [config](size_t done, size_t total, const std::string& node) noexcept {
            config.on_progress(config.progress_user_data, done, total, node.c_str());
        };
    }
    // The environment must not overrule a device that the caller's own objects imply.
    const bool is_free = config.device.empty() && config.native_context == nullptr && config.native_queue == nullptr;
    const std::string spec = is_free ? environment("CLGRAFT_DEVICE") : config.device;
    const std::shared_ptr<driver::device> opened =
        driver::open_device(spec, config.native_context, config.native_queue);
    primary_ =
        &devices_.try_emplace(opened->facts.index, opened, config.native_queue, services_, observer_).first->second;
}

device_slot& engine::device(const std::string& spec) {
    if (spec.empty()) return *primary_;
    const size_t index = driver::find_device(spec).facts.index;
    const std::lock_guard lock(mutex_);
    if (const auto found = devices_.find(index); found != devices_.end()) return found->second;
    return devices_.try_emplace(index, driver::open_device(spec, nullptr, nullptr), nullptr, services_, observer_)
        .first->second;
}

void engine::flush_cache() noexcept {
    const std::lock_guard lock(mutex_);
    for (auto& item : devices_) item.second.kernels.store();
}

} // namespace clgraft::core
