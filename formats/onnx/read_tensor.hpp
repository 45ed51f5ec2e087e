#pragma once

#include "onnx/model.hpp"

#include <onnx_schema.pb.h>

namespace clgraft::formats::onnx {

/// For the message about a type that the engine lacks: "has the type ...".
std::string describe_missing_type(int32_t code);

/// Takes the bytes out of `source`. External data is found from the first of `folders`, and must lie in one of them.
tensor read_tensor(onnx_schema::TensorProto& source, const std::vector<std::filesystem::path>& folders);

/// How much read_tensor would read from other files.
size_t external_bytes(const onnx_schema::TensorProto& source, const std::vector<std::filesystem::path>& folders);

} // namespace clgraft::formats::onnx
