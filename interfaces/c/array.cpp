#include "handles.hpp"
#include "ir/layouts.hpp"
#include "npy/npy.hpp"

using namespace clgraft;
using namespace clgraft::api;

struct clgraft_array {
    blob values;
    std::string record;
    dto_storage storage;
    const clgraft_layout* layout = nullptr;
};

clgraft_status clgraft_array_load_npy(const char* path, clgraft_data_type convert_to, clgraft_array** array) {
    return produce(array, [&] {
        const host_array loaded = formats::read_npy(required_text(path, "path"), detail::checked_data_type(convert_to));
        auto made = std::make_unique<clgraft_array>();
        made->values = loaded.values;
        made->record = loaded.record;
        made->layout = to_dto(loaded.layout, made->storage);
        return made.release();
    });
}

clgraft_status clgraft_array_get(const clgraft_array* array, const clgraft_layout** layout, const void** data) {
    return guarded([&] {
        const clgraft_array& loaded = required(array, "array");
        std::tie(required(layout, "layout"), required(data, "data")) = std::tuple(loaded.layout, loaded.values.data());
    });
}

clgraft_status clgraft_array_get_record(const clgraft_array* array, const char** record) {
    return produce(record, [&] { return required(array, "array").record.c_str(); });
}

void clgraft_array_release(clgraft_array* array) { delete array; }

clgraft_status clgraft_save_npy(const char* path, const clgraft_layout* layout, const void* data, size_t bytes) {
    return clgraft_save_npy_records(path, layout, nullptr, data, bytes);
}

clgraft_status clgraft_save_npy_records(const char* path, const clgraft_layout* layout, const char* record,
                                        const void* data, size_t bytes) {
    return guarded([&] {
        detail::check_array(data, bytes, "data");
        formats::write_npy(required_text(path, "path"), core::fixed_layout(from_dto(layout)),
                           {static_cast<const char*>(data), bytes}, detail::read_text(record));
    });
}
