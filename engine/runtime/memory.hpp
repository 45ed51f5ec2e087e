#pragma once

#include "runtime/engine.hpp"

#include <clgraft/layout.hpp>

#include <set>

namespace clgraft::core {

/// A run that touches a memory. Runs with the same `sequence` are already ordered among themselves.
struct memory_user {
    std::shared_ptr<driver::event> done;
    uint64_t sequence = 0;
};

/// A tensor on the engine's own device, and the runs that may still be using it. Thread-safe.
class memory {
public:
    /// `described` is normalised.
    memory(std::shared_ptr<engine> owner, layout described, std::shared_ptr<driver::buffer> storage)
        : owner_(std::move(owner)), layout_(std::move(described)), buffer_(std::move(storage)) {}
    memory(const memory&) = delete;
    memory& operator=(const memory&) = delete;
    ~memory();

    /// Filled with zeros.
    static std::shared_ptr<memory> allocate(const std::shared_ptr<engine>& owner, const layout& declared);
    static std::shared_ptr<memory> wrap_native(const std::shared_ptr<engine>& owner, const layout& declared,
                                               void* native);
    static std::shared_ptr<memory> wrap_host(const std::shared_ptr<engine>& owner, const layout& declared, void* data,
                                             size_t bytes);

    const std::shared_ptr<engine>& owner() const { return owner_; }
    const layout& get_layout() const { return layout_; }
    const std::shared_ptr<driver::buffer>& buffer() const { return buffer_; }

    /// These wait for the runs that conflict with them.
    void* map(bool for_writing);
    void write(const void* dense, size_t bytes);
    void read(void* dense, size_t bytes);
    void unmap(void* mapped);
    /// Whether a run that writes it, or one that only reads it, would race with the host.
    bool is_mapped_against(bool writing) const;

    /// The runs that an access must follow, leaving out those of `sequence`.
    std::vector<std::shared_ptr<driver::event>> conflicts(bool writing, uint64_t sequence) const;
    /// The latest run that writes it, or null.
    std::shared_ptr<driver::event> writer() const;
    void note_use(bool writing, const memory_user& user);

private:
    void await_users(bool writing);
    /// The storage, if the host can use it without a command; else null.
    void* direct_storage() const;
    void check_dense_size(const void* dense, size_t bytes) const;

    std::shared_ptr<engine> owner_;
    layout layout_;
    std::shared_ptr<driver::buffer> buffer_;
    mutable std::mutex mutex_;
    memory_user writer_;
    std::vector<memory_user> readers_;
    /// For each, whether it is for writing.
    std::multiset<bool> mappings_;
    void* mapped_ = nullptr;
};

/// Dense and in logical order.
blob read_elements(memory& source);

} // namespace clgraft::core
