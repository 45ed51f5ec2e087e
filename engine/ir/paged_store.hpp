// A topology keeps its weights for as long as a plan may need them, beside the copies that devices work on. For a large
// model they are therefore held in a file without a name, which costs memory only while it is read.
#pragma once

#include <clgraft/blob.hpp>

#include <vector>

namespace clgraft::core {

/// If the blobs have `least_total_bytes` or more in all, replaces the large ones with equal ones in such a file, in
/// $TMPDIR or /var/tmp. They stay in memory where that folder has no room.
void page_out(const std::vector<blob*>& all, size_t least_total_bytes);

/// Tells the system that these bytes will not be read again soon. It does nothing unless they are in such a file.
void release_pages(const std::byte* first, size_t size);

} // namespace clgraft::core
