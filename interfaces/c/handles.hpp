// The objects behind the C handles, and what every entry point does with its arguments and errors.
#pragma once

#include "document.hpp"
#include "fork.hpp"
#include "ir/errors.hpp"
#include "runtime/network.hpp"

#include <clgraft/dto.hpp>

#include <atomic>

namespace clgraft::api {

/// Keeps the exception in flight for clgraft_last_error, and returns its status.
clgraft_status record_current_exception() noexcept;

/// No exception crosses the C API.
template <class Action>
clgraft_status guarded(Action&& action) noexcept {
    try {
        action();
        return CLGRAFT_STATUS_OK;
    } catch (...) {
        return record_current_exception();
    }
}

template <class Target>
concept holds_driver_objects = std::same_as<Target, clgraft_engine> || std::same_as<Target, clgraft_memory> ||
    std::same_as<Target, clgraft_event> || std::same_as<Target, clgraft_program> ||
    std::same_as<Target, clgraft_network>;

template <class Target>
Target& required(Target* pointer, std::string_view name) {
    if (pointer == nullptr) core::refuse("the argument \"{}\" is null", name);
    if constexpr (holds_driver_objects<std::remove_const_t<Target>>) refuse_after_fork();
    return *pointer;
}

inline std::string required_text(const char* text, std::string_view name) { return &required(text, name); }

/// Sets an out-parameter to what `make` returns. It is checked first, so nothing is made in vain.
template <class Result, class Make>
clgraft_status produce(Result* result, Make&& make) noexcept {
    return guarded([&] {
        Result& target = required(result, "result");
        target = make();
    });
}

/// For clgraft_string_free.
char* copy_string(const std::string& text);

/// Fills as much of the caller's struct as it has room for.
template <class Struct>
void write_struct(Struct* target, Struct value, const std::string& what) {
    value.struct_size = detail::checked_struct_size(target, what);
    std::memcpy(target, &value, std::min(value.struct_size, sizeof value));
}

/// A struct that may be null, for all its defaults.
template <class Struct>
Struct read_optional(const Struct* given, const std::string& what) {
    return given != nullptr ? detail::read_struct(given, what) : Struct{};
}

inline any_primitive read_either(const clgraft_custom_gpu_primitive* kernel, const clgraft_primitive* other,
                                 const std::string& what) {
    if ((kernel == nullptr) == (other == nullptr))
        core::refuse("{} must have exactly one of kernel and primitive", what);
    return kernel != nullptr ? any_primitive(from_dto(kernel)) : from_dto(other);
}

struct counted {
    std::atomic<size_t> references = 1;
};

inline void retain(counted* handle) {
    if (handle != nullptr) ++handle->references;
}

template <class Handle>
void release(Handle* handle) {
    if (holds_driver_objects<Handle> && is_forked()) return;
    if (handle != nullptr && --handle->references == 0) delete handle;
}

/// DTOs that a handle makes when first asked, and then keeps.
class lazy_dtos {
public:
    template <class Dto, class Make>
    const Dto* get(size_t key, Make&& make) const {
        const std::lock_guard lock(mutex_);
        if (!made_.contains(key)) made_.emplace(key, make(storage_));
        return static_cast<const Dto*>(made_.at(key));
    }

private:
    mutable std::mutex mutex_;
    mutable dto_storage storage_;
    mutable std::map<size_t, const void*> made_;
};

template <class Object>
struct handle_to : counted {
    explicit handle_to(std::shared_ptr<Object> shared) : object(std::move(shared)) {}

    std::shared_ptr<Object> object;
    lazy_dtos dtos;
};

} // namespace clgraft::api

struct clgraft_topology : clgraft::api::handle_to<clgraft::formats::document> {
    using handle_to::handle_to;
    /// What clgraft_topology_infer last handed out.
    clgraft::dto_storage inferred;
};
struct clgraft_engine : clgraft::api::handle_to<clgraft::core::engine> {
    using handle_to::handle_to;
};
struct clgraft_memory : clgraft::api::handle_to<clgraft::core::memory> {
    using handle_to::handle_to;
};
struct clgraft_event : clgraft::api::handle_to<clgraft::core::event> {
    using handle_to::handle_to;
};
struct clgraft_program : clgraft::api::handle_to<clgraft::core::program> {
    using handle_to::handle_to;
};
struct clgraft_network : clgraft::api::handle_to<clgraft::core::network> {
    using handle_to::handle_to;

    /// The output layouts that have been handed out for the current shapes, by name.
    std::map<std::string, std::pair<clgraft::layout, std::unique_ptr<clgraft::api::lazy_dtos>>> output_layouts;
    /// What clgraft_network_get_check_report last handed out.
    clgraft::dto_storage check_report;
    clgraft::dto_storage lent_outputs;
};

namespace clgraft::api {

inline clgraft_topology* make_handle(formats::document made) {
    return new clgraft_topology(std::make_shared<formats::document>(std::move(made)));
}

} // namespace clgraft::api
