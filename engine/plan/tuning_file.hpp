// The file of tuning results. docs/tuning.md gives its format, which every later release must read.
#pragma once

#include "ir/lowering.hpp"

#include <filesystem>
#include <mutex>

namespace clgraft::core {

/// The device's backend, platform, name and driver version. A result is only known to be right under its own compiler.
using device_identity = std::array<std::string, 4>;
device_identity identity_of(const device_info& device);

struct tuning_entry {
    device_identity device;
    /// From node_scalars::key_at. For a kernel with scalars, node_key alone means that they were not recorded.
    std::string key;
    /// From kind_of.
    std::string kind;
    /// Every choice that the node makes.
    selection choices = {};
    /// That of the search; zero for the default.
    double tolerance = 0;

    /// The rest is for people.
    std::vector<std::string> inputs = {};
    double default_ms = 0;
    double tuned_ms = 0;
};

/// A file's sound entries, by kind and then by device and key.
using tuning_results = std::map<std::string, std::map<std::pair<device_identity, std::string>, tuning_entry>>;

/// The kind and the key of the entry that is for a whole device.
inline constexpr const char* calibration_key = "calibration";

/// Its choices; none if there is no such entry. `results` may be null.
selection calibration_of(const tuning_results* results, const device_info& device);

/// Any number of threads and processes may share a file. Writers keep the lines that they cannot read.
class tuning_file {
public:
    /// An empty name selects the default file, and "off" none.
    explicit tuning_file(const std::string& name);

    /// Empty if there is none.
    const std::filesystem::path& path() const { return path_; }
    /// What the file holds now, or null if that is nothing. No fault of the file is an error.
    std::shared_ptr<const tuning_results> results();
    std::string describe() const;

    // The rest throw file_error. Where there is no file, the first three do nothing.
    void require_writable() const;
    void store(const tuning_entry& entry) const;
    /// Removes the entry that has this one's device and key.
    void forget(const tuning_entry& entry) const;
    /// Returns the number of entries taken.
    size_t merge(const tuning_file& from) const;
    void clear() const;

private:
    std::filesystem::path path_;
    std::mutex mutex_;
    /// What results_ was read from.
    std::string text_;
    std::shared_ptr<const tuning_results> results_;
};

} // namespace clgraft::core
