#pragma once

#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace clgraft::core {

/// Empty if the variable is not set.
inline std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// For topologies, bindings, layers, sources and the like.
inline constexpr size_t max_text_bytes = size_t{256} << 20U;

/// clgraft_observe_reads gives the contract.
void observe_reads(void (*callback)(const char* path));
/// For code that reads a file without read_file.
void note_read(const std::filesystem::path& path);

/// Throws file_error with the path and the cause.
std::string read_file(const std::filesystem::path& path, size_t max_bytes = max_text_bytes);

/// Writes a temporary file, named "PATH.RANDOM.tmp", and renames it: a reader sees all of it or none. Throws
/// file_error.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

} // namespace clgraft::core
