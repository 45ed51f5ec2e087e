#include "runtime/memory.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"
#include "plan/plan.hpp"

namespace clgraft::core {
namespace {

layout checked_layout(const engine& owner, const layout& declared) {
    layout described = fixed_layout(declared);
    check_buffer_size(tensor_layout(described), owner.primary().device->facts);
    return described;
}

} // namespace

std::shared_ptr<memory> memory::allocate(const std::shared_ptr<engine>& owner, const layout& declared) {
    const layout described = checked_layout(*owner, declared);
    const device_slot& slot = owner->primary();
    const std::shared_ptr<driver::buffer> storage = slot.device->allocate(described.bytes());
    if (storage->host != nullptr) {
        std::fill_n(static_cast<char*>(storage->host), storage->bytes, 0);
    } else if (storage->bytes != 0) {
        slot.transfers->fill(*storage, encode_element(described.data_type, int64_t{0}), storage->bytes);
        slot.transfers->finish();
    }
    return std::make_shared<memory>(owner, described, storage);
}

std::shared_ptr<memory> memory::wrap_native(const std::shared_ptr<engine>& owner, const layout& declared,
                                            void* native) {
    const layout described = checked_layout(*owner, declared);
    if (native == nullptr && described.bytes() != 0) refuse("the native buffer is null");
    driver::device& device = *owner->primary().device;
    const auto storage = native != nullptr ? device.wrap_native(native, described.bytes()) : device.allocate(0);
    if (storage->bytes != 0 && storage->region.start % size_of(described.data_type) != 0)
        refuse("the native buffer is not aligned to its {} elements", to_string(described.data_type));
    return std::make_shared<memory>(owner, described, storage);
}

std::shared_ptr<memory> memory::wrap_host(const std::shared_ptr<engine>& owner, const layout& declared, void* data,
                                          size_t bytes) {
    const layout described = checked_layout(*owner, declared);
    detail::check_array(data, bytes, "the host storage");
    if (bytes < described.bytes())
        refuse("{} needs {} bytes, but the host storage has {}", to_string(described), described.bytes(), bytes);
    if (reinterpret_cast<uintptr_t>(data) % size_of(described.data_type) != 0) {
        refuse("the host storage is not aligned to its {} elements", to_string(described.data_type));
    }
    return std::make_shared<memory>(owner, described, owner->primary().device->wrap_host(data, described.bytes()));
}

memory::~memory() {
    try {
        while (!mappings_.empty()) unmap(mapped_);
    } catch (const std::exception&) {
        // The device has failed, and the buffer goes all the same.
    }
}

void memory::await_users(bool writing) {
    const auto pending = conflicts(writing, 0);
    std::exception_ptr failure;
    for (const std::shared_ptr<driver::event>& user : pending) {
        try {
            user->wait();
        } catch (const error&) {
            failure = std::current_exception();
        }
    }
    // A failed run fails every read and one write. After that the contents are the caller's again.
    if (failure && writing) note_use(true, {});
    if (failure) std::rethrow_exception(failure);
}

void* memory::direct_storage() const {
    // An empty tensor has nothing to map, but its pointer is still not null.
    if (buffer_->bytes == 0) return buffer_.get();
    // A command is ordered after the caller's own work on their queue.
    return owner_->caller_queue() == nullptr ? buffer_->host : nullptr;
}

void* memory::map(bool for_writing) {
    await_users(for_writing);
    const std::lock_guard lock(mutex_);
    // OpenCL leaves overlapping mappings undefined if one is for writing, so they all share the driver's first.
    if (mappings_.empty()) {
        mapped_ = direct_storage();
        if (mapped_ == nullptr) mapped_ = owner_->primary().transfers->map(*buffer_, buffer_->bytes, for_writing);
    } else if (for_writing && !mappings_.contains(true)) {
        refuse("the memory is mapped for reading; release that mapping before writing");
    }
    mappings_.insert(for_writing);
    return mapped_;
}

void memory::unmap(void* mapped) {
    const std::lock_guard lock(mutex_);
    if (mappings_.empty() || mapped != mapped_) refuse("this pointer is not a mapping of the memory");
    // Until the last goes, assume that one for writing is among those left.
    mappings_.erase(mappings_.begin());
    if (mappings_.empty() && direct_storage() == nullptr) owner_->primary().transfers->unmap(*buffer_, mapped);
}

bool memory::is_mapped_against(bool writing) const {
    const std::lock_guard lock(mutex_);
    return writing ? !mappings_.empty() : mappings_.contains(true);
}

void memory::check_dense_size(const void* dense, size_t bytes) const {
    detail::check_array(dense, bytes, "the host array");
    if (bytes != dense_bytes(layout_))
        refuse("{} takes {} bytes, got {}", to_string(layout_), dense_bytes(layout_), bytes);
}

void memory::write(const void* dense, size_t bytes) {
    check_dense_size(dense, bytes);
    if (layout_.is_dense() && direct_storage() == nullptr && !is_mapped_against(true)) {
        await_users(true);
        owner_->primary().transfers->write(*buffer_, dense, bytes);
        return;
    }
    void* mapped = map(true);
    scatter(layout_, static_cast<const std::byte*>(dense), static_cast<std::byte*>(mapped));
    unmap(mapped);
}

void memory::read(void* dense, size_t bytes) {
    check_dense_size(dense, bytes);
    void* mapped = map(false);
    gather(layout_, static_cast<const std::byte*>(mapped), static_cast<std::byte*>(dense));
    unmap(mapped);
}

std::vector<std::shared_ptr<driver::event>> memory::conflicts(bool writing, uint64_t sequence) const {
    std::vector<std::shared_ptr<driver::event>> events;
    const std::lock_guard lock(mutex_);
    if (writer_.done && writer_.sequence != sequence) events.push_back(writer_.done);
    for (const memory_user& reader : readers_) {
        if (writing && reader.sequence != sequence) events.push_back(reader.done);
    }
    return events;
}

std::shared_ptr<driver::event> memory::writer() const {
    const std::lock_guard lock(mutex_);
    return writer_.done;
}

void memory::note_use(bool writing, const memory_user& user) {
    const std::lock_guard lock(mutex_);
    std::erase_if(readers_, [&](const memory_user& other) {
        return writing || other.sequence == user.sequence || other.done->is_complete();
    });
    (writing ? writer_ : readers_.emplace_back()) = user;
}

blob read_elements(memory& source) {
    std::vector<std::byte> bytes(dense_bytes(source.get_layout()));
    source.read(bytes.data(), bytes.size());
    return bytes;
}

} // namespace clgraft::core
