#pragma once

#include <clgraft/npy.hpp>

#include <filesystem>

namespace clgraft::formats {

/// Reads any version, order and byte order. With `convert_to` unset, the file's type must be one of clgraft's.
host_array read_npy(const std::filesystem::path& path, data_type convert_to);

void write_npy(const std::filesystem::path& path, const layout& described, std::string_view dense);

} // namespace clgraft::formats
