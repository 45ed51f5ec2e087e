#pragma once

#include "onnx/model.hpp"

#include <onnx_schema.pb.h>

namespace clgraft::formats::onnx {

/// For the message about a type that the engine lacks: "has the type ...".
std::string describe_missing_type(int32_t code);

struct external_sources {
    /// A file is found from the first, and must lie in one of them.
    std::vector<std::filesystem::path> folders;
    lent_weights lent = {};
};

/// Takes the bytes out of `source`.
tensor read_tensor(onnx_schema::TensorProto& source, const external_sources& external);

/// How much read_tensor would read from other files.
size_t external_bytes(const onnx_schema::TensorProto& source, const external_sources& external);

} // namespace clgraft::formats::onnx
