#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace clgraft::core {

/// Host storage amid address space that any 32-bit index stays within. A kernel that strays there harms nothing and
/// leaves a trace. That space is a sparse file, so only the pages that are touched cost memory.
class moat {
public:
    /// Null where the process may not have so much address space, or so large a file.
    static std::unique_ptr<moat> around(size_t bytes);
    moat(const moat&) = delete;
    moat& operator=(const moat&) = delete;
    ~moat();

    void* storage() const { return start_ + width; }
    /// The first byte that was touched before the storage, or after it, counted from its start. Where only zeros were
    /// read or written, it is the start of that page.
    std::optional<int64_t> first_touched(bool after) const;

private:
    static constexpr int64_t width = int64_t{1} << 34U;

    moat() = default;

    int file_ = -1;
    std::byte* start_ = nullptr;
    int64_t size_ = 0;
};

} // namespace clgraft::core
