// A topology keeps its weights for as long as a plan may need them, beside the copies that devices work on. For a large
// model they are therefore held in a file without a name, which costs memory only while it is read.
#pragma once

#include <clgraft/blob.hpp>

#include <vector>

namespace clgraft::core {

/// Fewer weights than this are not worth a file.
inline constexpr size_t least_paged_bytes = size_t{32} << 20U;

/// One such file, in $TMPDIR or /var/tmp. It lasts as long as any of its blobs.
class paged_store {
public:
    /// For blobs of up to `bytes` in all. It takes none if that is under `least_bytes`, or the folder has no room.
    explicit paged_store(size_t bytes, size_t least_bytes = least_paged_bytes);
    ~paged_store();
    paged_store(const paged_store&) = delete;
    paged_store& operator=(const paged_store&) = delete;

    /// Replaces a large blob with an equal one in the file, if it fits.
    void take(blob& item);

private:
    int file_ = -1;
    std::shared_ptr<const void> mapping_;
    size_t capacity_ = 0;
    size_t used_ = 0;
};

/// Gives a new store those of the blobs that are in none yet.
void page_out(const std::vector<blob*>& all, size_t least_bytes = least_paged_bytes);

/// Whether these bytes are in such a file. They can then only be read.
bool is_paged(const std::byte* first, size_t size);

/// Tells the system that these bytes will not be read again soon. It does nothing unless they are paged.
void release_pages(const std::byte* first, size_t size);

/// Where each blob of a store starts, which is enough for any kernel.
inline constexpr size_t paged_alignment = 4096;

} // namespace clgraft::core
