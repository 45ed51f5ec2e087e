#include "runtime/network_resources.hpp"

namespace clgraft::core {

network_resources::network_resources(std::vector<device_slot*> devices, void* native_queue, bool profiling)
    : devices_(std::move(devices)), profiling_(profiling), queues_(devices_.size()), buffers_(devices_.size()) {
    queues_.front().push_back(devices_.front()->device->open_stream(native_queue, profiling));
}

std::vector<driver::stream*> network_resources::queues_for(const schedule& order) {
    std::vector<driver::stream*> result;
    std::vector<size_t> used(devices_.size());
    for (const schedule::stream& stream : order.streams) {
        auto& open = queues_[stream.device];
        if (used[stream.device] == open.size())
            open.push_back(devices_[stream.device]->device->open_stream(nullptr, profiling_));
        result.push_back(open[used[stream.device]++].get());
    }
    return result;
}

buffer_table network_resources::buffers_for(const schedule& order, bool growing) {
    uint64_t total = 0;
    for (const schedule::buffer& wanted : order.buffers) total += wanted.bytes;
    std::vector<std::multimap<size_t, std::shared_ptr<driver::buffer>>> spare(devices_.size());
    for (size_t device = 0; device < devices_.size(); ++device) {
        std::erase_if(buffers_[device], [](const auto& buffer) { return buffer.expired(); });
        for (const auto& buffer : buffers_[device]) spare[device].emplace(buffer.lock()->bytes, buffer.lock());
    }
    buffer_table result;
    for (const schedule::buffer& wanted : order.buffers) {
        auto& candidates = spare[wanted.device];
        if (const auto found = candidates.lower_bound(wanted.bytes); found != candidates.end()) {
            result.push_back(candidates.extract(found).mapped());
        } else {
            driver::device& device = *devices_[wanted.device]->device;
            // Steps of a quarter make a tensor that grows with every run cost few allocations.
            const size_t ample = wanted.bytes + wanted.bytes / 4;
            const bool has_room =
                total < device.facts.global_memory_bytes / 2 && ample <= device.facts.max_buffer_bytes;
            result.push_back(device.allocate(growing && has_room ? ample : wanted.bytes));
            buffers_[wanted.device].push_back(result.back());
        }
    }
    return result;
}

void network_resources::drain() noexcept {
    for (const auto& open : queues_) {
        for (const auto& queue : open) {
            try {
                queue->finish();
            } catch (const std::exception&) {
                // The first error is the one to report.
            }
        }
    }
}

} // namespace clgraft::core
