#include "backends/devices.hpp"
#include "clblast.hpp"
#include "handles.hpp"

#include <nlohmann/json.hpp>

using namespace clgraft;
using namespace clgraft::api;

struct clgraft_device_list {
    dto_storage storage;
    std::vector<const clgraft_device_info*> devices;
};

namespace {

core::engine& engine_of(const clgraft_engine* engine) { return *required(engine, "engine").object; }

const clgraft_device_info* describe_device(const device_info& device, dto_storage& storage) {
    return storage.keep(clgraft_device_info{sizeof(clgraft_device_info),
                                            device.index,
                                            static_cast<clgraft_backend>(device.backend),
                                            static_cast<clgraft_device_type>(device.type),
                                            storage.text(device.name),
                                            storage.text(device.platform),
                                            storage.text(device.driver_version),
                                            device.compute_units,
                                            device.global_memory_bytes,
                                            device.max_buffer_bytes,
                                            device.local_memory_bytes,
                                            device.max_work_group_size,
                                            device.shares_host_memory ? 1 : 0,
                                            device.supports_f16 ? 1 : 0,
                                            device.supports_f64 ? 1 : 0,
                                            device.supports_images ? 1 : 0,
                                            device.sub_group_size,
                                            device.supports_sub_groups ? 1 : 0,
                                            device.float_vector_width,
                                            device.half_vector_width,
                                            device.byte_vector_width,
                                            device.dot_product_width,
                                            device.supports_bf16 ? 1 : 0});
}

} // namespace

clgraft_status clgraft_device_list_create(clgraft_device_list** list) {
    return produce(list, [] {
        note_driver_use();
        auto made = std::make_unique<clgraft_device_list>();
        for (const driver::device_entry& entry : driver::list_devices())
            made->devices.push_back(describe_device(entry.facts, made->storage));
        return made.release();
    });
}

void clgraft_device_list_release(clgraft_device_list* list) { delete list; }

const clgraft_device_info* clgraft_device_list_get(const clgraft_device_list* list, size_t index) {
    return list != nullptr && index < list->devices.size() ? list->devices[index] : nullptr;
}

clgraft_status clgraft_engine_create(const clgraft_engine_config* config, clgraft_engine** engine) {
    return produce(engine, [&] {
        note_driver_use();
        const clgraft_engine_config given = read_optional(config, "the engine's config");
        auto made = std::make_shared<core::engine>(engine_config{
            detail::read_text(given.device), detail::read_text(given.cache_dir), given.cache_limit_bytes,
            given.disable_disk_cache == 0, given.native_context, given.native_queue, given.on_progress,
            given.progress_user_data, given.on_launch, given.launch_user_data, detail::read_text(given.tuning_file)});
        register_clblast(made->operators());
        return new clgraft_engine(std::move(made));
    });
}

void clgraft_engine_retain(clgraft_engine* engine) { retain(engine); }
void clgraft_engine_release(clgraft_engine* engine) { release(engine); }

clgraft_status clgraft_engine_get_device(const clgraft_engine* engine, const clgraft_device_info** info) {
    return produce(info, [&] {
        const device_info& device = engine_of(engine).primary().device->facts;
        return engine->dtos.get<clgraft_device_info>(
            0, [&](dto_storage& storage) { return describe_device(device, storage); });
    });
}

clgraft_status clgraft_engine_get_native(const clgraft_engine* engine, clgraft_native_handles* handles) {
    return guarded([&] { write_struct(handles, engine_of(engine).primary().transfers->native, "handles"); });
}

clgraft_status clgraft_engine_get_cache_stats(const clgraft_engine* engine, clgraft_cache_stats* stats) {
    return guarded([&] {
        const cache_stats now = engine_of(engine).stats();
        write_struct(stats, {0, now.hits, now.compiles}, "stats");
    });
}

clgraft_status clgraft_engine_flush_cache(clgraft_engine* engine) {
    return guarded([&] { engine_of(engine).flush_cache(); });
}

clgraft_status clgraft_engine_register_op(clgraft_engine* engine, const clgraft_op_implementation* implementation) {
    return guarded([&] {
        engine_of(engine).operators().add(std::array{detail::read_struct(implementation, "the implementation")});
    });
}

clgraft_status clgraft_engine_load_plugin(clgraft_engine* engine, const char* path) {
    return guarded([&] { engine_of(engine).operators().load_plugin(required_text(path, "path")); });
}

clgraft_status clgraft_cache_describe(const char* dir, char** json) {
    return produce(json, [&] {
        const core::disk_cache cache(detail::read_text(dir), 0);
        const core::disk_cache::usage usage = cache.measure();
        const nlohmann::json report{{"dir", cache.folder().string()},
                                    {"entries", usage.entries},
                                    {"bytes", usage.bytes},
                                    {"limit_bytes", cache.limit_bytes()}};
        return copy_string(report.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    });
}

clgraft_status clgraft_cache_clear(const char* dir) {
    return guarded([&] { core::disk_cache(detail::read_text(dir), 0).clear(); });
}
