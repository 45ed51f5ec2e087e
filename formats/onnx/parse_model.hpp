#pragma once

#include <onnx_schema.pb.h>

#include <functional>

namespace clgraft::formats::onnx {

/// Parses as protobuf would, but shows `take` each initializer of the main graph as soon as it is whole, and leaves out
/// those for which that returns true. The weights thus need not all be in memory at once.
///
/// `bytes` is zero where the stream's length is unknown. False if it is no model, or is damaged.
bool parse_model(google::protobuf::io::ZeroCopyInputStream& stream, int bytes, onnx_schema::ModelProto& model,
                 const std::function<bool(onnx_schema::TensorProto&)>& take);

} // namespace clgraft::formats::onnx
