#include "ir/paged_store.hpp"

#include "ir/files.hpp"

#include <cstdint>
#include <fcntl.h>
#include <malloc.h>
#include <map>
#include <mutex>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace clgraft::core {
namespace {

constexpr size_t least_bytes = size_t{64} << 10U;

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }
size_t in_whole_pages(size_t bytes) { return (bytes + page_size() - 1) / page_size() * page_size(); }

/// The mappings that exist: their sizes, by their starts. It outlives static topologies.
struct mapping_list {
    std::mutex mutex;
    std::map<const std::byte*, size_t> sizes;

    static mapping_list& get() {
        static auto* const list = new mapping_list;
        return *list;
    }
};

/// Null if it fails.
std::shared_ptr<const void> map_file(int file, size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0);
    if (start == MAP_FAILED) return nullptr;
    mapping_list& list = mapping_list::get();
    const std::lock_guard lock(list.mutex);
    list.sizes[static_cast<const std::byte*>(start)] = bytes;
    return {start, [&list, bytes](void* mapped) {
                const std::lock_guard until_unmapped(list.mutex);
                list.sizes.erase(static_cast<const std::byte*>(mapped));
                munmap(mapped, bytes);
            }};
}

bool write_all(int file, const blob& bytes, size_t offset) {
    for (size_t done = 0; done < bytes.size();) {
        const ssize_t written =
            pwrite(file, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
        if (written <= 0) return false;
        done += static_cast<size_t>(written);
    }
    return true;
}

} // namespace

void page_out(const std::vector<blob*>& all, size_t least_total_bytes) {
    size_t total = 0;
    for (const blob* item : all) total += item->size() >= least_bytes ? in_whole_pages(item->size()) : 0;
    if (total < least_total_bytes) return;
    const std::string folder = environment("TMPDIR").empty() ? "/var/tmp" : environment("TMPDIR");
    std::error_code unknown;
    // Half of the room is left to others. A file over the process's limit would end it with a signal.
    rlimit limit{};
    if (std::filesystem::space(folder, unknown).available / 2 < total || unknown ||
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < total)
        return;
    const int file = open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return;
    const std::shared_ptr<const void> mapping = map_file(file, total);
    size_t offset = 0;
    for (blob* item : all) {
        if (item->size() < least_bytes) continue;
        if (!mapping || !write_all(file, *item, offset)) break;
        *item = blob(mapping, {static_cast<const std::byte*>(mapping.get()) + offset, item->size()});
        offset += in_whole_pages(item->size());
    }
    close(file);
    malloc_trim(0);
}

void release_pages(const std::byte* first, size_t size) {
    if (size < least_bytes) return;
    mapping_list& list = mapping_list::get();
    const std::lock_guard lock(list.mutex);
    const auto after = list.sizes.upper_bound(first);
    if (after == list.sizes.begin()) return;
    const auto& [start, bytes] = *std::prev(after);
    const size_t offset = reinterpret_cast<uintptr_t>(first) - reinterpret_cast<uintptr_t>(start);
    if (offset + size > bytes) return;
    const size_t skipped = offset % page_size();
    madvise(const_cast<std::byte*>(first - skipped), size + skipped, MADV_DONTNEED);
}

} // namespace clgraft::core
