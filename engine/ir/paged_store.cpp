#include "ir/paged_store.hpp"

#include "ir/ceil_div.hpp"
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

constexpr size_t least_blob_bytes = 16 * paged_alignment;

bool is_worth_paging(const blob& item) {
    return item.size() >= least_blob_bytes && !is_paged(item.data(), item.size());
}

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

paged_store::paged_store(size_t bytes, size_t least_bytes) {
    if (bytes < least_bytes) return;
    const size_t padded = bytes + bytes / least_blob_bytes * paged_alignment;
    const std::string folder = environment("TMPDIR").empty() ? "/var/tmp" : environment("TMPDIR");
    std::error_code unknown;
    // Half of the room is left to others. A file over the process's limit would end it with a signal.
    rlimit limit{};
    if (std::filesystem::space(folder, unknown).available / 2 < padded || unknown ||
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < padded)
        return;
    file_ = open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (file_ >= 0) mapping_ = map_file(file_, padded);
    if (mapping_) capacity_ = padded;
}

paged_store::~paged_store() {
    if (file_ >= 0) close(file_);
    if (used_ != 0) malloc_trim(0);
}

void paged_store::take(blob& item) {
    const size_t start = static_cast<size_t>(ceil_div(static_cast<int64_t>(used_), paged_alignment)) * paged_alignment;
    if (start + item.size() > capacity_ || !is_worth_paging(item) || !write_all(file_, item, start)) return;
    item = blob(mapping_, {static_cast<const std::byte*>(mapping_.get()) + start, item.size()});
    used_ = start + item.size();
}

void page_out(const std::vector<blob*>& all, size_t least_bytes) {
    size_t total = 0;
    for (const blob* item : all) total += is_worth_paging(*item) ? item->size() : 0;
    paged_store store(total, least_bytes);
    for (blob* item : all) store.take(*item);
}

bool is_paged(const std::byte* first, size_t size) {
    mapping_list& list = mapping_list::get();
    const std::lock_guard lock(list.mutex);
    const auto after = list.sizes.upper_bound(first);
    if (after == list.sizes.begin()) return false;
    const auto& [start, bytes] = *std::prev(after);
    return reinterpret_cast<uintptr_t>(first) - reinterpret_cast<uintptr_t>(start) + size <= bytes;
}

void release_pages(const std::byte* first, size_t size) {
    if (size < least_blob_bytes || !is_paged(first, size)) return;
    const size_t skipped = reinterpret_cast<uintptr_t>(first) % static_cast<size_t>(sysconf(_SC_PAGESIZE));
    madvise(const_cast<std::byte*>(first - skipped), size + skipped, MADV_DONTNEED);
}

} // namespace clgraft::core
