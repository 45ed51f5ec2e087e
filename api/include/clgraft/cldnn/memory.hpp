#pragma once

#include <clgraft/cldnn/layout.hpp>
#include <clgraft/memory.hpp>

#include <mutex>

namespace cldnn {

struct engine_configuration {
    engine_configuration(bool profiling = false) : enable_profiling(profiling) {}

    bool enable_profiling;
};

/// On $CLGRAFT_DEVICE, or the default device.
class engine {
public:
    engine(const engine_configuration& configuration = {}) : configuration_(configuration) {}

    const engine_configuration& configuration() const { return configuration_; }
    const clgraft::engine& to_clgraft() const { return engine_; }

private:
    engine_configuration configuration_;
    clgraft::engine engine_;
};

/// A memory's storage on the host. It keeps the memory alive.
template <class T>
using pointer = clgraft::mapping<T>;

/// Copies refer to the same storage.
class memory {
public:
    memory(clgraft::memory storage, const layout& described) : storage_(std::move(storage)), layout_(described) {}

    /// The memory starts out as zeros.
    static memory allocate(const engine& owner, const layout& described) {
        return {clgraft::memory::allocate(owner.to_clgraft(), described.to_clgraft()), described};
    }

    const layout& get_layout() const { return layout_; }
    size_t count() const { return layout_.count(); }
    /// In bytes.
    size_t size() const { return layout_.bytes_count(); }

    /// T has the kind and the size of the elements, or one byte. An integer may hold the bits of an f16.
    template <class T>
    cldnn::pointer<T> pointer() const {
        bool fits = sizeof(T) == data_type_traits::size_of(layout_.data_type);
        using traits = type_to_data_type<std::remove_cv_t<T>>;
        if constexpr (requires { traits::value; }) {
            fits = fits && traits::value == layout_.data_type;
        } else if constexpr (std::is_floating_point_v<T>) {
            fits = fits && data_type_traits::is_floating_point(layout_.data_type);
        } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
            fits = fits && layout_.data_type != data_types::f32;
        }
        if (!fits && sizeof(T) != 1) {
            clgraft::detail::refuse("the memory holds " + data_type_traits::name(layout_.data_type) +
                                    ", not the requested C++ type");
        }
        const std::lock_guard lock(mapped_->mutex);
        std::shared_ptr<byte_mapping> bytes = mapped_->bytes.lock();
        if (!bytes) mapped_->bytes = bytes = std::make_shared<byte_mapping>(storage_.pointer<std::byte>());
        return {{bytes, bytes->data()}, bytes->size() / sizeof(T)};
    }

    /// What a run can read. clDNN lets a program keep a pointer meanwhile, and the run then gets a copy.
    clgraft::memory to_clgraft(const engine& owner) const {
        const std::lock_guard lock(mapped_->mutex);
        const std::shared_ptr<byte_mapping> bytes = mapped_->bytes.lock();
        if (!bytes) return storage_;
        clgraft::memory copy = clgraft::memory::allocate(owner.to_clgraft(), layout_.to_clgraft());
        std::copy(bytes->begin(), bytes->end(), copy.pointer<std::byte>().begin());
        return copy;
    }

private:
    using byte_mapping = clgraft::mapping<std::byte>;

    /// All pointers share one mapping.
    struct shared_mapping {
        std::mutex mutex;
        std::weak_ptr<byte_mapping> bytes;
    };

    clgraft::memory storage_;
    layout layout_;
    std::shared_ptr<shared_mapping> mapped_ = std::make_shared<shared_mapping>();
};

} // namespace cldnn
