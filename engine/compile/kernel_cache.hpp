#pragma once

#include "compile/disk_cache.hpp"
#include "compile/kernel_source.hpp"

#include <atomic>
#include <functional>
#include <future>
#include <mutex>

namespace clgraft::core {

struct compiled_program {
    std::shared_ptr<driver::module> module;
    /// What a kernel's name ends with in this module.
    std::string suffix;
};

/// What all of an engine's devices share.
struct cache_services {
    std::optional<disk_cache> disk;
    std::function<void(size_t done, size_t total, const std::string& node)> on_progress;
    std::mutex progress_mutex;
    std::atomic<uint64_t> hits = 0;
    std::atomic<uint64_t> compiles = 0;
};

/// One device's compiled programs, in memory above the disk. Thread-safe: each key is built once, outside any lock.
class kernel_cache {
public:
    kernel_cache(std::shared_ptr<driver::device> device, cache_services& services)
        : device_(std::move(device)), services_(services) {}

    /// One result for each source. Throws the explained error of the first that does not build.
    std::vector<compiled_program> get(const std::vector<kernel_source>& sources);

    /// Writes new programs to disk: those that `wanted` accepts, or all. Do so after their first launch if possible,
    /// because only then does PoCL's binary hold machine code. Never throws.
    void store(const std::function<bool(const driver::module*)>& wanted = {}) noexcept;

    /// Call it at a plan's first run. Its network may be static, and younger than the programs that it is to store.
    void note_first_run();

private:
    struct claim {
        const kernel_source* source = nullptr;
        std::promise<compiled_program> result;
    };
    /// Kernels that become one program.
    using batch = std::vector<claim*>;

    struct unstored_program {
        std::shared_ptr<driver::module> module;
        digest key;
        /// The keys of the kernels that share it.
        std::vector<digest> members;
    };

    std::optional<compiled_program> load(const kernel_source& source, std::map<digest, compiled_program>& shared);
    std::vector<batch> load_or_batch(std::vector<claim>& claims);
    void build_all(const std::vector<batch>& batches);
    void build(const batch& members) noexcept;
    std::shared_ptr<driver::module> compile(const std::string& text, const kernel_source& first,
                                            const std::vector<std::string>& entry_points);
    void evict_unused();

    std::shared_ptr<driver::device> device_;
    cache_services& services_;
    std::mutex mutex_;
    std::map<digest, std::shared_future<compiled_program>> programs_;
    std::vector<unstored_program> unstored_;
    std::atomic<bool> built_since_run_ = false;
};

} // namespace clgraft::core
