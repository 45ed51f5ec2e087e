#pragma once

#include <clgraft/npy.hpp>

#include <filesystem>

namespace clgraft::formats {

/// Reads any version, order and byte order.
host_array read_npy(const std::filesystem::path& path, data_type convert_to);
/// The same for a file's bytes, which the result may share.
host_array parse_npy(const std::shared_ptr<const std::string>& file, data_type convert_to);

/// What a file has before its elements. `record` is as in a host_array.
std::string npy_header(const layout& described, const std::string& record = {});
void write_npy(const std::filesystem::path& path, const layout& described, std::string_view dense,
               const std::string& record = {});

} // namespace clgraft::formats
