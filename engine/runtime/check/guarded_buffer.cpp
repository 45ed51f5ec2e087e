#include "runtime/check/guarded_buffer.hpp"

#include <random>

namespace clgraft::core {
namespace {

/// Every type but f16 gets floats, since a scratch buffer most often holds those.
void write_floats(std::span<std::byte> target, data_type type, size_t buffer, size_t round) {
    std::seed_seq seed{buffer, round};
    std::minstd_rand random(seed);
    for (size_t at = 0; at < target.size(); at += sizeof(uint32_t)) {
        const auto bits = static_cast<uint32_t>(random() ^ (random() << 16U));
        // A quiet NaN with any payload, or a number from 2 to 512, with either sign.
        uint32_t word = round == 0 ? bits | 0x7fc00000U : (bits & 0x83ffffffU) | 0x40000000U;
        if (type == data_type::f16) word = round == 0 ? bits | 0x7e007e00U : (bits & 0x9fff9fffU) | 0x40004000U;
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

guarded_buffer::guarded_buffer(driver::device& device, const layout& described, size_t guard_before, size_t guard_after)
    : element_size_(size_of(described.data_type)), before_(guard_before), bytes_(described.bytes()),
      whole_(device.allocate(guard_before + bytes_ + guard_after)),
      argument_(guard_before != 0 ? device.slice(whole_, guard_before, bytes_) : whole_), loaded_(whole_->bytes) {}

void guarded_buffer::load(driver::stream& queue, const byte_list& contents, const poison& guards) {
    if (loaded_.empty()) return;
    const std::span all(loaded_);
    guards.fill(all.first(before_), 0);
    std::copy(contents.begin(), contents.end(), all.subspan(before_).begin());
    guards.fill(all.subspan(before_ + bytes_), bytes_);
    queue.write(*whole_, loaded_.data(), loaded_.size());
}

byte_list guarded_buffer::unload(driver::stream& queue) {
    const byte_list now = read_buffer<byte_list>(queue, *whole_, loaded_.size());
    const auto compare = [&](size_t start, size_t bytes) {
        for_each_difference(std::span(now).subspan(start, bytes), std::span(loaded_).subspan(start, bytes),
                            element_size_, [&](size_t element) { mark(start / element_size_ + element); });
    };
    compare(0, before_);
    compare(before_ + bytes_, now.size() - before_ - bytes_);
    return {now.data() + before_, now.data() + before_ + bytes_};
}

void guarded_buffer::mark(size_t element_of_whole) {
    if (changed_.empty()) changed_.resize(loaded_.size() / element_size_);
    changed_[element_of_whole] = true;
}

} // namespace clgraft::core
