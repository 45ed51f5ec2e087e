#include "ir/errors.hpp"
#include "plan/plan.hpp"

namespace clgraft::core {
namespace {

using device_list = std::vector<const driver::device_facts*>;

void check_total_memory(const plan& target, const device_list& devices) {
    std::vector<uint64_t> totals(devices.size());
    for (const schedule::buffer& buffer : target.schedule.buffers) totals[buffer.device] += buffer.bytes;
    for (const value_id id : target.outputs) totals.front() += target.values[id].bytes;
    for (size_t i = 0; i < devices.size(); ++i) {
        const driver::device_facts& device = *devices[i];
        if (totals[i] > device.global_memory_bytes) {
            refuse("the network's buffers need {} bytes, but {} has {}", totals[i], device.name,
                   device.global_memory_bytes);
        }
    }
}

/// Comes before any constant is folded, which may take long. It counts what a run holds at once.
void check_memory_on_host(const plan& target, const device_list& devices) {
    std::vector<bool> is_held(target.values.size());
    for (const task& item : target.tasks) {
        for (const std::vector<value_id>* ids : {&item.inputs, &item.outputs}) {
            for (const value_id id : *ids) is_held[id] = target.schedule.buffer_of[id] == schedule::no_buffer;
        }
    }
    uint64_t total = 0;
    const auto bytes_on_host = [&](size_t device, uint64_t bytes) {
        return devices[device]->shares_host_memory ? bytes : 0;
    };
    for (const schedule::buffer& buffer : target.schedule.buffers) total += bytes_on_host(buffer.device, buffer.bytes);
    const planned_value* largest = nullptr;
    uint64_t most = 0;
    for (value_id id = 0; id < target.values.size(); ++id) {
        if (!is_held[id] && target.schedule.buffer_of[id] == schedule::no_buffer) continue;
        const uint64_t bytes = bytes_on_host(target.values[id].device, target.values[id].bytes);
        total += is_held[id] ? bytes : 0;
        if (bytes > most) largest = &target.values[id];
        most = std::max(most, bytes);
    }
    if (largest == nullptr) return;
    check_host_memory(
        fmt::format("the network, whose largest tensor is \"{}\" ({}),", largest->name, to_string(largest->layout)),
        total);
}

} // namespace

void check_buffer_size(const tensor_layout& described, const device_info& device) {
    if (described.bytes() <= std::min<uint64_t>(device.max_buffer_bytes, std::numeric_limits<int64_t>::max())) return;
    refuse("{} needs {} bytes, but the largest buffer on {} has {}", to_string(described), described.bytes(),
           device.name, device.max_buffer_bytes);
}

void check_memory(const plan& target, const device_list& devices) {
    check_total_memory(target, devices);
    check_memory_on_host(target, devices);
}

} // namespace clgraft::core
