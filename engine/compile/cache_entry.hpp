#pragma once

#include "backends/backend.hpp"
#include "ir/digest.hpp"

#include <optional>

namespace clgraft::core {

/// Part of every key, so that a change of format is a miss.
inline constexpr int cache_format_version = 6;

/// A compiled program, or the key of the shared program that holds a kernel.
struct cache_entry {
    std::optional<digest> shared_program;
    /// Stored because some drivers cannot describe a kernel that was loaded from a binary.
    driver::signature_table kernels;
    std::string binary;
};

/// A checksum of the key and the rest; the length of the description; the description, as CBOR; the binary.
std::string encode_entry(const digest& key, const cache_entry& entry);

/// Nothing if the bytes are damaged, or are not this key's entry.
std::optional<cache_entry> decode_entry(const digest& key, std::string_view bytes);

} // namespace clgraft::core
