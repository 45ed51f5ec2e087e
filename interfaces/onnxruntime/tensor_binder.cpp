#include "tensor_binder.hpp"

#include <clgraft/memory_view.h>

#include <cstring>

namespace clgraft::ort {

memory empty_memory(const shared_engine& owner, const layout& described) {
    // Given a null pointer the engine allocates a byte, and freeing that would wait for a CUDA device.
    alignas(64) static std::byte never_accessed;
    return memory::wrap_native(owner.get(), described,
                               owner.device().backend == backend::cuda ? &never_accessed : nullptr);
}

void tensor_binder::start() {
    count_ = 0;
    replaces_input_ = false;
}

bool tensor_binder::place(slot& target, const tensor& given, bool is_output) {
    const engine& owner = owner_->get();
    const auto take = [&](const memory& chosen, placing how) {
        const bool stays = target.storage && target.storage->get() == chosen.get();
        target.storage = chosen;
        target.how = how;
        return stays;
    };
    const bool has_same_layout = target.given.layout == given.layout;
    if (!has_same_layout) target.bytes = given.layout.bytes();
    if (target.bytes == 0) return take(empty_memory(*owner_, given.layout), placing::passing);
    if (owner_->device().backend == backend::cuda)
        return take(memory::wrap_native(owner, given.layout, given.data), placing::passing);

    // A network holds its memories until its next run, when ONNX Runtime may have freed the storage. That does no harm
    // on a CPU, but another device's driver may have pinned the pages.
    const auto start = reinterpret_cast<uintptr_t>(given.data);
    bool in_place = owner_->device().type == device_type::cpu && start % alignment_ == 0;
    for (const slot& other : std::span(slots_).first(count_)) {
        // A network can replace an input by an output, as a decoder's cache wants.
        if (!other.is_output && other.given.data == given.data && other.given.layout == given.layout) {
            replaces_input_ = replaces_input_ || is_output;
            return take(other.storage.value(), other.how == placing::direct ? placing::direct : placing::passing);
        }
        // OpenCL leaves two buffers on the same host storage undefined.
        const auto other_start = reinterpret_cast<uintptr_t>(other.given.data);
        if (start < other_start + other.bytes && other_start < start + target.bytes) in_place = false;
    }
    if (given.is_on_device) return take(find_on_device_(owner, given), placing::passing);
    if (in_place) {
        if (target.how == placing::direct && has_same_layout && target.given.data == given.data) return true;
        const memory wrapped = memory::wrap_host(owner, given.layout, given.data, target.bytes);
        const bool is_direct = detail::query<int32_t>(clgraft_memory_is_host_storage, wrapped.get()) != 0;
        return take(wrapped, is_direct ? placing::direct : placing::passing);
    }
    const bool stays = target.how == placing::copy && has_same_layout;
    if (!stays) take(memory::allocate(owner, given.layout), placing::copy);
    if (!is_output) target.storage.value().write_bytes(given.data, target.bytes);
    return stays;
}

const memory* tensor_binder::bind(const tensor& given, bool is_output) {
    if (count_ == slots_.size()) slots_.emplace_back();
    slot& target = slots_[count_];
    const bool stays = place(target, given, is_output);
    target.given = given;
    target.is_output = is_output;
    ++count_;
    return stays ? nullptr : &target.storage.value();
}

void tensor_binder::fetch_outputs() const {
    for (const slot& item : std::span(slots_).first(count_)) {
        if (!item.is_output || item.bytes == 0 || item.given.is_on_device || item.how == placing::direct) continue;
        const auto mapped = item.storage.value().pointer<const std::byte>();
        if (mapped.data() != item.given.data) std::memcpy(item.given.data, mapped.data(), item.bytes);
    }
}

void tensor_binder::deliver(const memory& result, const tensor& target) const {
    const size_t bytes = target.layout.bytes();
    if (bytes == 0) return;
    detail::check(target.is_on_device ? clgraft_memory_copy(result.get(), find_on_device_(owner_->get(), target).get())
                                      : clgraft_memory_read(result.get(), target.data, bytes));
}

} // namespace clgraft::ort
