#include "runtime/constants.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "ir/paged_store.hpp"
#include "runtime/faults.hpp"

namespace clgraft::core {
namespace {

std::map<value_id, digest> constant_keys(const plan& target) {
    std::map<value_id, digest> keys;
    for (value_id id = 0; id < target.values.size(); ++id) {
        const planned_value& tensor = target.values[id];
        if (tensor.data) keys[id] = hasher().add(tensor.data->identity).add(tensor.device).result();
    }
    for (const task& folded : target.folded_tasks) {
        hasher origin;
        origin.add(folded.identity).add(folded.device);
        for (const value_id id : folded.inputs) origin.add(keys.at(id));
        for (const value_id id : folded.outputs) keys[id] = origin.add("output").result();
    }
    return keys;
}

/// Lets one of the engine's own kernels read paged constants where they lie, which spares a copy of most weights. A
/// user's kernel might write to its inputs. Returns those of the missing buffers that it has set.
value_list lend_paged_inputs(const task& reader, const plan& owner, driver::device& device, buffer_table& buffers) {
    value_list lent;
    // A copy that is queued before a failed launch would outlast the loan.
    const auto is_copy = [](const task::fill& item) { return item.source.has_value(); };
    if (!reader.is_generated || !device.facts.works_in_host_storage || std::ranges::any_of(reader.fills, is_copy))
        return lent;
    for (const value_id id : reader.inputs) {
        const constant_ptr& data = owner.values[id].data;
        if (buffers[id] || !data || !data->layout.is_dense()) continue;
        const blob& values = data->values;
        if (!is_paged(values.data(), values.size()) ||
            reinterpret_cast<uintptr_t>(values.data()) % paged_alignment != 0)
            continue;
        buffers[id] = device.wrap_host(const_cast<std::byte*>(values.data()), values.size());
        lent.push_back(id);
    }
    return lent;
}

} // namespace

std::shared_ptr<driver::buffer> upload(const constant& data, const device_slot& slot) {
    std::shared_ptr<driver::buffer> buffer = slot.device->allocate(data.layout.bytes());
    std::vector<std::byte> arranged(data.layout.is_dense() ? 0 : buffer->bytes);
    if (!arranged.empty()) scatter(data.layout, data.values.data(), arranged.data());
    const std::byte* source = arranged.empty() ? data.values.data() : arranged.data();
    if (buffer->host != nullptr) {
        // In pieces, so that a paged constant is never in memory twice.
        constexpr size_t piece = size_t{4} << 20U;
        for (size_t done = 0; done < buffer->bytes; done += piece) {
            const size_t bytes = std::min(piece, buffer->bytes - done);
            std::copy_n(source + done, bytes, static_cast<std::byte*>(buffer->host) + done);
            release_pages(source + done, bytes);
        }
    } else if (buffer->bytes != 0) {
        slot.transfers->write(*buffer, source, buffer->bytes);
        release_pages(source, buffer->bytes);
    }
    return buffer;
}

void constant_store::provide(plan& target, const std::vector<device_slot*>& devices) {
    std::erase_if(known_, [](const auto& item) { return item.second.expired(); });
    const std::map<value_id, digest> keys = constant_keys(target);
    buffer_table& buffers = target.constants;
    buffers.resize(target.values.size());

    // Walking back from the tasks finds what is missing. A value is dropped when its last reader has been folded.
    std::vector<size_t> readers(target.values.size());
    const auto need_inputs = [&](const task& reader) {
        for (const value_id id : reader.inputs) {
            if (keys.contains(id) && readers[id]++ == 0) buffers[id] = known_[keys.at(id)].lock();
        }
    };
    for (const task& reader : target.tasks) need_inputs(reader);
    std::vector<const task*> to_fold;
    for (auto folded = target.folded_tasks.rbegin(); folded != target.folded_tasks.rend(); ++folded) {
        const auto is_missing = [&](value_id id) { return readers[id] != 0 && !buffers[id]; };
        if (std::none_of(folded->outputs.begin(), folded->outputs.end(), is_missing)) continue;
        need_inputs(*folded);
        to_fold.push_back(&*folded);
    }

    const auto upload_inputs = [&](const task& reader) {
        for (const value_id id : reader.inputs) {
            const planned_value& tensor = target.values[id];
            if (!tensor.data || buffers[id]) continue;
            buffers[id] = known_[keys.at(id)].lock();
            if (!buffers[id])
                buffers[id] = with_node(tensor.name, [&] { return upload(*tensor.data, *devices[tensor.device]); });
            known_[keys.at(id)] = buffers[id];
        }
    };
    for (auto next = to_fold.rbegin(); next != to_fold.rend(); ++next) {
        const task& folded = **next;
        const device_slot& slot = *devices[folded.device];
        const value_list lent = lend_paged_inputs(folded, target, *slot.device, buffers);
        upload_inputs(folded);
        for (const value_id id : folded.outputs) buffers[id] = slot.device->allocate(target.values[id].bytes);
        fault_records faults({&folded, 1}, devices);
        faults.lend([&](value_id id, const auto& record) { buffers[id] = record; });
        bound_task bound(folded, target, devices, *slot.transfers);
        bound.bind(buffers);
        if (!slot.device->facts.only_plans) bound.run(buffers, nullptr);
        slot.transfers->finish();
        faults.collect();
        for (const value_id id : lent) {
            buffers[id].reset();
            release_pages(target.values[id].data->values.data(), target.values[id].data->values.size());
        }
        for (const value_id id : folded.outputs) {
            known_[keys.at(id)] = buffers[id];
            if (readers[id] == 0) buffers[id].reset();
        }
        for (const value_id id : folded.inputs) {
            if (--readers[id] == 0) buffers[id].reset();
        }
    }
    for (const task& reader : target.tasks) upload_inputs(reader);
}

} // namespace clgraft::core
