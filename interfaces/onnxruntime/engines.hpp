#pragma once

#include <clgraft/engine.hpp>

#include <atomic>
#include <mutex>
#include <string>

namespace clgraft::ort {

/// An engine that all sessions share. It is never destroyed: by the time of static destructors its driver may be gone.
class shared_engine {
public:
    /// Those of one spec have one OpenCL context. The paths are as in engine_config.
    static shared_engine& of(const std::string& device_spec, const std::string& cache_dir = {},
                             const std::string& tuning_file = {});

    const engine& get() const { return engine_; }
    const device_info& device() const { return device_; }

    /// Call it after each run. It writes newly compiled programs to the disk cache, which no destructor will.
    void note_run();

private:
    explicit shared_engine(const engine_config& config);

    engine engine_;
    device_info device_;
    std::atomic<uint64_t> stored_compiles_ = 0;
    std::once_flag first_run_;
};

/// Whether exit() has begun to destroy what the drivers need. Their objects must then be left alone.
bool is_exiting();

} // namespace clgraft::ort
