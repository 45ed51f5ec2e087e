#include "runtime/faults.hpp"

#include "ir/errors.hpp"
#include "runtime/read_buffer.hpp"

#include <cstring>

namespace clgraft::core {

namespace {

/// As <clgraft/fault.h> writes it.
struct report {
    explicit report(const std::byte* record) { std::memcpy(static_cast<void*>(this), record, fault_bytes); }

    int32_t has_fault = 0;
    int32_t has_overwrite = 0;
    int64_t value = 0;
};
static_assert(sizeof(report) == fault_bytes);

} // namespace

void throw_if_reported(const task& reporter, std::span<const std::byte> record) {
    const report found(record.data());
    if (found.has_fault == 0) return;
    std::string message = reporter.fault.value().message;
    if (const size_t place = message.find("{}"); place != std::string::npos)
        message.replace(place, 2, std::to_string(found.value));
    with_node(reporter.nodes.front(), [&] { refuse("{}", message); });
}

fault_records::fault_records(std::span<const task> tasks, const std::vector<device_slot*>& devices) {
    constexpr size_t slice_pitch = 4096;
    for (const task& item : tasks) {
        if (item.fault) records_.push_back({&item, (parts_[item.device].bytes += slice_pitch) - slice_pitch});
    }
    for (auto& [device, part] : parts_) {
        part.queue = devices[device]->device->open_stream(nullptr, false);
        part.whole = devices[device]->device->allocate(part.bytes);
    }
    for (record& item : records_) {
        const size_t device = item.reporter->device;
        item.buffer = devices[device]->device->slice(parts_[device].whole, item.offset, fault_bytes);
    }
}

void fault_records::lend(const std::function<void(value_id, const std::shared_ptr<driver::buffer>&)>& point) {
    for (auto& [device, part] : parts_) {
        if (!are_zeros_) part.queue->write(*part.whole, std::string(part.bytes, '\0').data(), part.bytes);
    }
    are_zeros_ = false;
    for (const record& item : records_) point(item.reporter->fault.value().record, item.buffer);
}

void fault_records::collect() {
    std::map<size_t, std::vector<std::byte>> copies;
    for (auto& [device, part] : parts_) {
        if (part.whole->host == nullptr)
            copies[device] = read_buffer<std::vector<std::byte>>(*part.queue, *part.whole, part.bytes);
    }
    const auto bytes_of = [&](const record& item) {
        const auto* own = static_cast<const std::byte*>(item.buffer->host);
        return own != nullptr ? own : &copies[item.reporter->device][item.offset];
    };
    has_overwrite_ =
        std::ranges::any_of(records_, [&](const record& item) { return report(bytes_of(item)).has_overwrite != 0; });
    for (const record& item : records_) throw_if_reported(*item.reporter, {bytes_of(item), fault_bytes});
    are_zeros_ = !has_overwrite_;
}

} // namespace clgraft::core
