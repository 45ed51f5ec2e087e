#pragma once

#include "compile/cache_entry.hpp"

#include <filesystem>

namespace clgraft::core {

/// Compiled programs, one file each, in the folder "programs" of the cache folder. Any number of threads and processes
/// may share it. No fault of the folder is an error, except in clear(): reads miss and writes are dropped.
class disk_cache {
public:
    struct usage {
        size_t entries = 0;
        uintmax_t bytes = 0;
    };

    /// An empty folder or a zero limit selects the default.
    disk_cache(const std::string& folder, uint64_t limit_bytes);

    /// Empty if the user has no home folder.
    const std::filesystem::path& folder() const { return folder_; }
    uint64_t limit_bytes() const { return limit_bytes_; }

    /// Counts as a use of the entry.
    std::optional<cache_entry> load(const digest& key) const;
    void store(const digest& key, const cache_entry& entry) const;
    /// Removes the least recently used entries above the limit, and what killed writers left behind.
    void trim() const;
    usage measure() const;
    /// Removes the cache's own files alone. Throws file_error if one stays.
    void clear() const;

private:
    std::filesystem::path path_of(const digest& key) const;

    std::filesystem::path folder_;
    uint64_t limit_bytes_;
};

} // namespace clgraft::core
