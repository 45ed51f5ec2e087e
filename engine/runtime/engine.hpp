#pragma once

#include "compile/kernel_cache.hpp"
#include "ir/host_operator.hpp"
#include "plan/tuning_file.hpp"

namespace clgraft::core {

/// The caller's clgraft_launch_callback.
struct launch_observer {
    clgraft_launch_callback callback = nullptr;
    void* user_data = nullptr;
    /// Held from the start of a launch to its end. A host operator may run another network.
    std::recursive_mutex mutex = {};
};

/// An open device.
struct device_slot {
    device_slot(std::shared_ptr<driver::device> opened, void* native_queue, cache_services& services,
                launch_observer& shared)
        : device(std::move(opened)), transfers(device->open_stream(native_queue, false)), kernels(device, services),
          observer(shared.callback != nullptr ? &shared : nullptr) {}

    std::shared_ptr<driver::device> device;
    /// For work that the host waits for. It is the caller's queue, if there is one.
    std::shared_ptr<driver::stream> transfers;
    kernel_cache kernels;
    /// Null for most engines.
    launch_observer* observer;
};

/// A device and its caches, with the other devices that its programs' nodes have named. Thread-safe.
class engine {
public:
    explicit engine(const engine_config& config);
    engine(const engine&) = delete;
    engine& operator=(const engine&) = delete;
    ~engine() { flush_cache(); }

    device_slot& primary() const { return *primary_; }
    /// Opens the device at its first use. An empty spec is the engine's own.
    device_slot& device(const std::string& spec);
    void* caller_queue() const { return caller_queue_; }
    operator_registry& operators() { return operators_; }
    tuning_file& tuning() { return tuning_; }
    cache_stats stats() const { return {services_.hits, services_.compiles}; }
    void flush_cache() noexcept;

private:
    cache_services services_;
    launch_observer observer_;
    void* caller_queue_;
    tuning_file tuning_;
    std::mutex mutex_;
    /// By index in the list of devices.
    std::map<size_t, device_slot> devices_;
    device_slot* primary_ = nullptr;
    /// Last, so that implementations are released while the devices are still open.
    operator_registry operators_;
};

} // namespace clgraft::core
