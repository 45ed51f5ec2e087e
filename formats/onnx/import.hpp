#pragma once

#include "document.hpp"

#include <clgraft/onnx.hpp>

namespace clgraft::formats::onnx {

document import_file(const std::filesystem::path& path, const onnx_options& options);
document import_bytes(std::span<const std::byte> bytes, const onnx_options& options);

} // namespace clgraft::formats::onnx
