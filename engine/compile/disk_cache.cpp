#include "compile/disk_cache.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/text.hpp"

#include <chrono>
#include <cstdlib>

namespace clgraft::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_suffix = ".clgraft";
constexpr std::string_view entry_folder = "programs";

fs::path default_folder() {
    if (const fs::path chosen = environment("CLGRAFT_CACHE_DIR"); !chosen.empty()) return chosen;
    if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "clgraft";
    if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache" / "clgraft";
    return {};
}

uint64_t default_limit() {
    const std::string text(trimmed(environment("CLGRAFT_CACHE_LIMIT_MB")));
    if (text.empty()) return uint64_t{1} << 30U;
    if (!is_whole_number(text) || text.size() > 12)
        refuse("CLGRAFT_CACHE_LIMIT_MB must be a whole number, not \"{}\"", text);
    return std::stoull(text) << 20U;
}

struct cache_file {
    fs::path path;
    uintmax_t bytes = 0;
    fs::file_time_type used;
    bool temporary = false;
};

std::vector<cache_file> list_files(const fs::path& folder) {
    std::vector<cache_file> files;
    if (folder.empty()) return files;
    std::error_code unreadable;
    for (fs::directory_iterator item(folder / entry_folder, unreadable), end; !unreadable && item != end;
         item.increment(unreadable)) {
        const std::string name = item->path().filename().string();
        if (name.find(entry_suffix) != 2 * sizeof(digest)) continue;
        std::error_code gone;
        const uintmax_t bytes = item->file_size(gone);
        if (!gone) files.push_back({item->path(), bytes, item->last_write_time(gone), !name.ends_with(entry_suffix)});
    }
    return files;
}

} // namespace

disk_cache::disk_cache(const std::string& folder, uint64_t limit_bytes)
    : folder_(folder.empty() ? default_folder() : fs::path(folder)),
      limit_bytes_(limit_bytes != 0 ? limit_bytes : default_limit()) {
    // The process may change its working folder later.
    std::error_code no_folder;
    folder_ = fs::absolute(folder_, no_folder);
}

fs::path disk_cache::path_of(const digest& key) const {
    return folder_ / entry_folder / key.hex().append(entry_suffix);
}

std::optional<cache_entry> disk_cache::load(const digest& key) const {
    const fs::path path = path_of(key);
    std::error_code ignored;
    if (folder_.empty() || !fs::is_regular_file(path, ignored)) return {};
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    try {
        return decode_entry(key, read_file(path));
    } catch (const error&) {
        return {};
    }
}

void disk_cache::store(const digest& key, const cache_entry& entry) const {
    if (folder_.empty()) return;
    const fs::path path = path_of(key);
    std::error_code ignored;
    // Entries are code that will run, so other users get no access to a folder made here.
    if (fs::create_directories(path.parent_path(), ignored))
        fs::permissions(path.parent_path(), fs::perms::owner_all, ignored);
    try {
        replace_file(path, {encode_entry(key, entry)});
    } catch (const error&) {
        // The program is compiled again next time.
    }
}

void disk_cache::trim() const {
    std::vector<cache_file> files = list_files(folder_);
    std::sort(files.begin(), files.end(), [](const cache_file& a, const cache_file& b) { return a.used > b.used; });
    const auto abandoned = fs::file_time_type::clock::now() - std::chrono::hours(1);
    uintmax_t total = 0;
    for (const cache_file& file : files) {
        if (!file.temporary) total += file.bytes;
        std::error_code ignored;
        if (file.temporary ? file.used < abandoned : total > limit_bytes_) fs::remove(file.path, ignored);
    }
}

disk_cache::usage disk_cache::measure() const {
    usage total;
    for (const cache_file& file : list_files(folder_)) {
        total.entries += file.temporary ? 0 : 1;
        total.bytes += file.bytes;
    }
    return total;
}

void disk_cache::clear() const {
    for (const cache_file& file : list_files(folder_)) {
        std::error_code cause;
        fs::remove(file.path, cause);
        if (cause) fail(status::file_error, "cannot remove {}: {}", file.path.string(), cause.message());
    }
}

} // namespace clgraft::core
