#pragma once

#include <clgraft/detail/handle.hpp>
#include <clgraft/op_implementation.hpp>

#include <memory>
#include <string>
#include <vector>

namespace clgraft {

enum class device_type : clgraft_device_type {
    cpu = CLGRAFT_DEVICE_CPU,
    gpu = CLGRAFT_DEVICE_GPU,
    accelerator = CLGRAFT_DEVICE_ACCELERATOR,
};

inline std::string to_string(device_type type) {
    return std::array{"cpu", "gpu", "accelerator"}.at(static_cast<size_t>(type));
}

inline std::string to_string(backend kind) { return kind == backend::cuda ? "cuda" : "opencl"; }

struct device_info {
    size_t index = 0;
    clgraft::backend backend = clgraft::backend::opencl;
    device_type type = device_type::cpu;
    std::string name;
    std::string platform;
    std::string driver_version;
    uint64_t compute_units = 0;
    uint64_t global_memory_bytes = 0;
    uint64_t max_buffer_bytes = 0;
    uint64_t local_memory_bytes = 0;
    uint64_t max_work_group_size = 0;
    /// Whether memory::wrap_host spares a copy.
    bool shares_host_memory = false;
    /// Whether kernels can compute in half, compute in double, and take images.
    bool supports_f16 = false;
    bool supports_f64 = false;
    bool supports_images = false;
    /// clgraft_device_info describes the rest.
    uint64_t sub_group_size = 0;
    bool supports_sub_groups = false;
    uint64_t float_vector_width = 1;
    uint64_t half_vector_width = 0;
    uint64_t byte_vector_width = 1;
    uint64_t dot_product_width = 0;
    bool supports_bf16 = false;
};

inline device_info from_dto(const clgraft_device_info& dto) {
    return {dto.index,
            static_cast<backend>(dto.backend),
            static_cast<device_type>(dto.type),
            dto.name,
            dto.platform,
            dto.driver_version,
            dto.compute_units,
            dto.global_memory_bytes,
            dto.max_buffer_bytes,
            dto.local_memory_bytes,
            dto.max_work_group_size,
            dto.shares_host_memory != 0,
            dto.supports_f16 != 0,
            dto.supports_f64 != 0,
            dto.supports_images != 0,
            dto.sub_group_size,
            dto.supports_sub_groups != 0,
            dto.float_vector_width,
            dto.half_vector_width,
            dto.byte_vector_width,
            dto.dot_product_width,
            dto.supports_bf16 != 0};
}

/// The OpenCL devices, then the CUDA ones. Throws no_device, with the likely causes, where there is none.
inline std::vector<device_info> list_devices() {
    const detail::handle<clgraft_device_list, clgraft_device_list_release> list(
        detail::query<clgraft_device_list*>(clgraft_device_list_create));
    std::vector<device_info> devices;
    while (const clgraft_device_info* info = clgraft_device_list_get(list.get(), devices.size())) {
        devices.push_back(from_dto(*info));
    }
    return devices;
}

/// clgraft_engine_config describes the fields.
struct engine_config {
    std::string device = {};
    std::string cache_dir = {};
    uint64_t cache_limit_bytes = 0;
    bool disk_cache = true;
    void* native_context = nullptr;
    void* native_queue = nullptr;
    clgraft_progress_callback on_progress = nullptr;
    void* progress_user_data = nullptr;
    clgraft_launch_callback on_launch = nullptr;
    void* launch_user_data = nullptr;
    std::string tuning_file = {};
};

struct cache_stats {
    uint64_t hits = 0;
    uint64_t compiles = 0;
};

/// A JSON object with dir, entries, bytes and limit_bytes. An empty `dir` is the default cache folder.
inline std::string describe_cache(const std::string& dir = {}) {
    return detail::query_text(clgraft_cache_describe, dir.c_str());
}

inline void clear_cache(const std::string& dir = {}) { detail::check(clgraft_cache_clear(dir.c_str())); }

/// A device and its caches.
class engine : public detail::handle<clgraft_engine, clgraft_engine_release> {
public:
    using handle::handle;
    explicit engine(const engine_config& config = {}) : handle(create(config)) {}

    device_info device() const {
        return from_dto(*detail::query<const clgraft_device_info*>(clgraft_engine_get_device, get()));
    }

    clgraft_native_handles native() const {
        auto handles = detail::sized<clgraft_native_handles>();
        detail::check(clgraft_engine_get_native(get(), &handles));
        return handles;
    }

    cache_stats get_cache_stats() const {
        auto stats = detail::sized<clgraft_cache_stats>();
        detail::check(clgraft_engine_get_cache_stats(get(), &stats));
        return {stats.hits, stats.compiles};
    }

    void flush_cache() const { detail::check(clgraft_engine_flush_cache(get())); }

    /// The callbacks must not hold this engine, or anything made from it: it would never be destroyed.
    void register_op(op_implementation implementation) const {
        auto owned = std::make_unique<op_implementation>(std::move(implementation));
        clgraft_op_implementation dto = to_dto(*owned);
        dto.release = [](void* user_data) { delete static_cast<op_implementation*>(user_data); };
        detail::check(clgraft_engine_register_op(get(), &dto));
        static_cast<void>(owned.release());
    }

    void load_plugin(const std::string& path) const { detail::check(clgraft_engine_load_plugin(get(), path.c_str())); }

private:
    static clgraft_engine* create(const engine_config& config) {
        const clgraft_engine_config dto{sizeof dto,
                                        config.device.c_str(),
                                        config.cache_dir.c_str(),
                                        config.cache_limit_bytes,
                                        config.disk_cache ? 0 : 1,
                                        config.native_context,
                                        config.native_queue,
                                        config.on_progress,
                                        config.progress_user_data,
                                        config.on_launch,
                                        config.launch_user_data,
                                        config.tuning_file.c_str()};
        return detail::query<clgraft_engine*>(clgraft_engine_create, &dto);
    }
};

} // namespace clgraft
