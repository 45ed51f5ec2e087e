#pragma once

#include "runtime/bound_task.hpp"

namespace clgraft::core {

/// What a network's plans share. Its runs follow one another, so they can use the same queues and buffers.
class network_resources {
public:
    network_resources(std::vector<device_slot*> devices, void* native_queue, bool profiling);

    const std::vector<device_slot*>& devices() const { return devices_; }
    /// The queue on which every run starts and ends.
    driver::stream& main_queue() const { return *queues_.front().front(); }
    /// One for each of the schedule's streams.
    std::vector<driver::stream*> queues_for(const schedule& order);
    /// One for each of the schedule's buffers. They may be larger. Where sizes are `growing`, new ones have room to
    /// spare.
    buffer_table buffers_for(const schedule& order, bool growing);
    /// Waits for every queue, whatever has failed.
    void drain() noexcept;

private:
    std::vector<device_slot*> devices_;
    bool profiling_;
    /// Both by device.
    std::vector<std::vector<std::shared_ptr<driver::stream>>> queues_;
    std::vector<std::vector<std::weak_ptr<driver::buffer>>> buffers_;
};

} // namespace clgraft::core
