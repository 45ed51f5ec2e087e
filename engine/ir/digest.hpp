#pragma once

#include <fmt/format.h>
#include <xxhash.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace clgraft::core {

/// A 128-bit hash.
struct digest {
    std::array<uint64_t, 2> words{};

    static digest of(std::string_view bytes) {
        const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
        return {{hash.high64, hash.low64}};
    }

    std::string_view bytes() const { return {reinterpret_cast<const char*>(words.data()), sizeof words}; }
    std::string hex() const { return fmt::format("{:016x}{:016x}", words[0], words[1]); }
    bool operator==(const digest& other) const { return words == other.words; }
    bool operator<(const digest& other) const { return words < other.words; }
};

/// Hashes a run of fields. Each is prefixed by its length, so no two runs give the same bytes.
class hasher {
public:
    hasher() { bytes_.reserve(512); }

    hasher& add(std::string_view field) {
        const uint64_t size = field.size();
        bytes_.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
        return *this;
    }
    hasher& add(const digest& field) { return add(field.bytes()); }
    hasher& add(std::integral auto field) { return add(std::to_string(field)); }

    digest result() const { return digest::of(bytes_); }

private:
    std::string bytes_;
};

} // namespace clgraft::core
