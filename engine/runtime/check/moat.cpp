#include "runtime/check/moat.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace clgraft::core {

std::unique_ptr<moat> moat::around(size_t bytes) {
    // Growing a file past its limit raises a signal.
    if (rlimit files{}; getrlimit(RLIMIT_FSIZE, &files) != 0 || files.rlim_cur != RLIM_INFINITY) return nullptr;
    std::unique_ptr<moat> made(new moat);
    made->size_ = 2 * width + static_cast<int64_t>(bytes);
    made->file_ = memfd_create("clgraft moat", MFD_CLOEXEC);
    if (made->file_ < 0 || ftruncate(made->file_, made->size_) != 0) return nullptr;
    constexpr int access = PROT_READ | PROT_WRITE;
    void* start = mmap(nullptr, static_cast<size_t>(made->size_), access, MAP_SHARED, made->file_, 0);
    if (start == MAP_FAILED) return nullptr;
    made->start_ = static_cast<std::byte*>(start);
    // A core dump would fill it.
    madvise(start, static_cast<size_t>(made->size_), MADV_DONTDUMP);
    if (mmap(made->storage(), bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        return nullptr;
    madvise(made->storage(), bytes, MADV_HUGEPAGE);
    return made;
}

moat::~moat() {
    if (start_ != nullptr) munmap(start_, static_cast<size_t>(size_));
    if (file_ >= 0) close(file_);
}

std::optional<int64_t> moat::first_touched(bool after) const {
    const int64_t page = lseek(file_, after ? width : 0, SEEK_DATA);
    if (page < 0 || (page >= width) != after) return {};
    const std::byte* first = start_ + page;
    const std::byte* last = first + getpagesize();
    const std::byte* written = std::find_if(first, last, [](std::byte value) { return value != std::byte{}; });
    return (written != last ? written : first) - start_ - width;
}

} // namespace clgraft::core
