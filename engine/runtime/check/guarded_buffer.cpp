#include "runtime/check/guarded_buffer.hpp"

#include <random>

namespace clgraft::core {
namespace {

/// A float type gets its own numbers. The others get f32, since a scratch buffer most often holds those.
void write_floats(std::span<std::byte> target, data_type type, size_t buffer, size_t round) {
    // Knuth's generator for MMIX, whose upper bits are good. A check makes these patterns for every launch.
    std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> random(buffer << 8U |
                                                                                                    round);
    random.discard(1);
    for (size_t at = 0; at < target.size(); at += sizeof(uint32_t)) {
        const auto bits = static_cast<uint32_t>(random() >> 32U);
        // A NaN with any payload, or a number from 2 to 512, with either sign.
        uint32_t word = round == 0 ? (bits & 0xffbfffffU) | 0x7fa00000U : (bits & 0x83ffffffU) | 0x40000000U;
        if (type == data_type::f16)
            word = round == 0 ? (bits & 0xfdfffdffU) | 0x7d007d00U : (bits & 0x9fff9fffU) | 0x40004000U;
        if (type == data_type::bf16)
            word = round == 0 ? (bits & 0xffbfffbfU) | 0x7fa07fa0U : (bits & 0x83ff83ffU) | 0x40004000U;
        if (type == data_type::f64)
            word = round == 0 ? (bits & 0xfff7ffffU) | 0x7ff40000U : (bits & 0x807fffffU) | 0x40000000U;
        std::memcpy(&target[at], &word, sizeof word);
    }
}

} // namespace

poison::poison(data_type type, size_t buffer, size_t round) {
    write_floats(pattern_, type, buffer, round);
    if (round == 0) return;
    const poison first(type, buffer, 0);
    for (size_t i = 0; i < period; ++i) {
        if (pattern_[i] == first.pattern_[i]) pattern_[i] ^= std::byte{1};
    }
}

void poison::fill(std::span<std::byte> target, size_t offset) const {
    for (size_t done = 0; done < target.size();) {
        const size_t phase = (offset + done) % period;
        const size_t count = std::min(period - phase, target.size() - done);
        std::memcpy(&target[done], &pattern_[phase], count);
        done += count;
    }
}

guarded_buffer::guarded_buffer(driver::device& device, const layout& described, size_t guard_before, size_t guard_after,
                               bool counts_strays)
    : element_size_(size_of(described.data_type)), before_(guard_before), bytes_(described.bytes()) {
    const size_t guard = counts_strays ? guard_before : poison::period;
    if (guard_before != 0 && device.facts.works_in_host_storage) moat_ = moat::around(bytes_ + 2 * guard);
    if (moat_) before_ = guard;
    whole_ = moat_ ? device.wrap_host(moat_->storage(), bytes_ + 2 * guard)
                   : device.allocate(before_ + bytes_ + guard_after);
    argument_ = before_ != 0 ? device.slice(whole_, before_, bytes_) : whole_;
}

void guarded_buffer::load(driver::stream& queue, const poison& guards, const contents_user& write) {
    with_mapped(queue, *whole_, whole_->bytes, true, [&](std::span<std::byte> all) {
        guards.fill(all.first(before_), 0);
        write(all.subspan(before_, bytes_));
        guards.fill(all.subspan(before_ + bytes_), bytes_);
    });
}

void guarded_buffer::unload(driver::stream& queue, const poison& guards, const contents_user& read) {
    with_mapped(queue, *whole_, whole_->bytes, false, [&](std::span<std::byte> all) {
        const auto compare = [&](size_t start, size_t end) {
            while (start < end) {
                const std::span<const std::byte> loaded = guards.from(start);
                const size_t bytes = std::min(loaded.size(), end - start);
                for_each_difference(all.subspan(start, bytes), loaded, element_size_,
                                    [&](size_t element) { mark(start / element_size_ + element); });
                start += bytes;
            }
        };
        compare(0, before_);
        compare(before_ + bytes_, all.size());
        read(all.subspan(before_, bytes_));
    });
}

std::optional<int64_t> guarded_buffer::far_access(bool after) const {
    const std::optional<int64_t> byte = moat_ ? moat_->first_touched(after) : std::nullopt;
    if (!byte) return {};
    const auto size = static_cast<int64_t>(element_size_);
    return ((*byte & -size) - static_cast<int64_t>(before_)) / size;
}

void guarded_buffer::mark(size_t element_of_whole) {
    if (changed_.empty()) changed_.resize(whole_->bytes / element_size_);
    changed_[element_of_whole] = true;
}

} // namespace clgraft::core
