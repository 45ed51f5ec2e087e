#pragma once

#include <clgraft/engine.hpp>

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace clgraft {

/// A memory's storage on the host, in its layout's order and with its padding. It keeps the memory alive, and unmaps
/// when its last copy goes.
template <class T>
class mapping {
public:
    mapping(std::shared_ptr<void> mapped, size_t count) : mapped_(std::move(mapped)), count_(count) {}

    T* data() const { return static_cast<T*>(mapped_.get()); }
    size_t size() const { return count_; }
    T* begin() const { return data(); }
    T* end() const { return data() + count_; }
    T& operator[](size_t index) const { return data()[index]; }

private:
    std::shared_ptr<void> mapped_;
    size_t count_;
};

/// A tensor on the engine's device. Host access waits for the runs that use it.
class memory : public detail::handle<clgraft_memory, clgraft_memory_release> {
public:
    using handle::handle;

    /// The memory starts out as zeros.
    static memory allocate(const engine& owner, const layout& described) {
        return create(clgraft_memory_allocate, owner, described);
    }

    /// Allocates, and writes `elements`, which are dense and in logical order.
    template <class T>
    static memory from(const engine& owner, const layout& described, const std::vector<T>& elements) {
        memory result = allocate(owner, described);
        result.write(elements);
        return result;
    }

    /// Uses the caller's cl_mem or CUdeviceptr without a copy.
    static memory wrap_native(const engine& owner, const layout& described, void* buffer) {
        return create(clgraft_memory_wrap_native, owner, described, buffer);
    }

    /// See clgraft_memory_wrap_host.
    static memory wrap_host(const engine& owner, const layout& described, void* storage, size_t bytes) {
        return create(clgraft_memory_wrap_host, owner, described, storage, bytes);
    }

    layout get_layout() const {
        return from_dto(detail::query<const clgraft_layout*>(clgraft_memory_get_layout, get()));
    }
    void* native() const { return detail::query<void*>(clgraft_memory_get_native, get()); }

    /// Maps the storage; a const T maps it for reading only. T is the element type, or std::byte.
    template <class T>
    mapping<T> pointer() const {
        if constexpr (!std::is_same_v<const T, const std::byte>) require_type<T>();
        const size_t count = get_layout().bytes() / sizeof(T);
        const clgraft_access access = std::is_const_v<T> ? CLGRAFT_ACCESS_READ : CLGRAFT_ACCESS_READ_WRITE;
        return {{detail::query<void*>(clgraft_memory_map, get(), access),
                 [self = *this](void* mapped) { clgraft_memory_unmap(self.get(), mapped); }},
                count};
    }

    /// These four copy all elements from or to a dense array in logical order.
    template <class T>
    void write(const std::vector<T>& elements) const {
        require_type<T>();
        write_bytes(elements.data(), elements.size() * sizeof(T));
    }

    template <class T>
    std::vector<T> read() const {
        require_type<T>();
        return read_as<T>();
    }

    void write_bytes(const void* bytes, size_t size) const { detail::check(clgraft_memory_write(get(), bytes, size)); }
    blob read_bytes() const { return read_as<std::byte>(); }

private:
    template <class Function, class... Arguments>
    static memory create(Function function, const engine& owner, const layout& described, Arguments... arguments) {
        dto_storage storage;
        return memory(detail::query<clgraft_memory*>(function, owner.get(), to_dto(described, storage), arguments...));
    }

    template <class T>
    std::vector<T> read_as() const {
        const layout described = get_layout();
        std::vector<T> elements(static_cast<size_t>(described.count()) * size_of(described.data_type) / sizeof(T));
        detail::check(clgraft_memory_read(get(), elements.data(), elements.size() * sizeof(T)));
        return elements;
    }

    template <class T>
    void require_type() const {
        const data_type type = get_layout().data_type;
        if (!stores<T>(type)) detail::refuse("the memory holds " + to_string(type) + ", not the requested C++ type");
    }
};

} // namespace clgraft
