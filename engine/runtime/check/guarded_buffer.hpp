#pragma once

#include "runtime/check/moat.hpp"
#include "runtime/read_buffer.hpp"

#include <clgraft/layout.hpp>

#include <cstring>
#include <functional>

namespace clgraft::core {

using byte_list = std::vector<std::byte>;

/// What a kernel finds in memory that it must not rely on. Each buffer has its own, so that a copy of one into another
/// shows. Round 0 is NaN and the others are ordinary numbers. No byte of theirs equals that of round 0, so no value
/// that a kernel writes can hide in both. The NaN is a signalling one, which even adding zero changes.
class poison {
public:
    /// The pattern repeats after this many bytes, which also meets any device's alignment of buffers.
    static constexpr size_t period = 4096;

    poison(data_type type, size_t buffer, size_t round);

    std::byte at(size_t offset) const { return pattern_[offset % period]; }
    /// `offset` is where the target starts in the pattern.
    void fill(std::span<std::byte> target, size_t offset) const;
    /// The pattern from this offset to the end of its period.
    std::span<const std::byte> from(size_t offset) const { return std::span(pattern_).subspan(offset % period); }

private:
    std::array<std::byte, period> pattern_{};
};

/// A device buffer between two guard regions, which remembers the elements that launches have changed but should not.
class guarded_buffer {
public:
    /// The guards' sizes are multiples of poison::period. With both, host storage also gets a moat. That shows whether
    /// a kernel strays but not how often, and the guards are then one period each unless `counts_strays` is set.
    guarded_buffer(driver::device& device, const layout& described, size_t guard_before, size_t guard_after,
                   bool counts_strays);

    /// What the kernel is given.
    const std::shared_ptr<driver::buffer>& argument() const { return argument_; }

    using contents_user = std::function<void(std::span<std::byte>)>;
    /// `write` sets the contents.
    void load(driver::stream& queue, const poison& guards, const contents_user& write);
    /// Shows `read` the contents, and notes which elements of the guards are no longer these.
    void unload(driver::stream& queue, const poison& guards, const contents_user& read);
    void note_change(size_t element) { mark(before_ / element_size_ + element); }

    /// The elements that have been noted, in order, counted from the argument's start.
    template <class Visit>
    void for_each_change(Visit visit) const {
        for (size_t i = 0; i < changed_.size(); ++i) {
            if (changed_[i]) visit(static_cast<int64_t>(i) - static_cast<int64_t>(before_ / element_size_));
        }
    }
    /// An element beyond the guard before or after the argument that a launch has read or written.
    std::optional<int64_t> far_access(bool after) const;

private:
    void mark(size_t element_of_whole);

    size_t element_size_;
    size_t before_;
    size_t bytes_;
    std::unique_ptr<moat> moat_;
    std::shared_ptr<driver::buffer> whole_;
    std::shared_ptr<driver::buffer> argument_;
    /// Empty until there is a change.
    std::vector<bool> changed_;
};

/// Calls visit(element) for each element that differs. Equal stretches cost only a memcmp.
template <class Visit>
void for_each_difference(std::span<const std::byte> a, std::span<const std::byte> b, size_t element_size, Visit visit) {
    for (size_t block = 0; block < a.size(); block += poison::period) {
        const size_t end = std::min(block + poison::period, a.size());
        if (std::memcmp(&a[block], &b[block], end - block) == 0) continue;
        for (size_t at = block; at < end; at += element_size) {
            if (std::memcmp(&a[at], &b[at], element_size) != 0) visit(at / element_size);
        }
    }
}

} // namespace clgraft::core
