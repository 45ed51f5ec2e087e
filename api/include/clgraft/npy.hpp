#pragma once

#include <clgraft/detail/handle.hpp>
#include <clgraft/dto.hpp>

#include <memory>
#include <string>

namespace clgraft {

/// A dense host array in logical order.
struct host_array {
    clgraft::layout layout;
    blob values;
    /// Set for a structured array: see clgraft_array_get_record.
    std::string record = {};
};

/// With `convert_to` unset, the array has the file's type.
inline host_array load_npy(const std::string& path, data_type convert_to = data_type::unset) {
    const std::shared_ptr<clgraft_array> loaded(
        detail::query<clgraft_array*>(clgraft_array_load_npy, path.c_str(), static_cast<clgraft_data_type>(convert_to)),
        clgraft_array_release);
    const clgraft_layout* dto = nullptr;
    const void* bytes = nullptr;
    detail::check(clgraft_array_get(loaded.get(), &dto, &bytes));
    const layout described = from_dto(dto);
    return {described, blob(loaded, {static_cast<const std::byte*>(bytes), described.bytes()}),
            detail::query<const char*>(clgraft_array_get_record, loaded.get())};
}

/// Replaces the file whole, or not at all. The layout's order and padding play no part.
inline void save_npy(const std::string& path, const host_array& array) {
    dto_storage storage;
    detail::check(clgraft_save_npy_records(path.c_str(), to_dto(array.layout, storage), storage.text(array.record),
                                           array.values.data(), array.values.size()));
}

} // namespace clgraft
