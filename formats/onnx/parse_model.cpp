#include "onnx/parse_model.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

namespace clgraft::formats::onnx {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::MessageLite;
using wire = google::protobuf::internal::WireFormatLite;

bool merge_field(io::CodedInputStream& input, uint32_t tag, MessageLite& target) {
    std::string field;
    {
        io::StringOutputStream text(&field);
        io::CodedOutputStream copy(&text);
        if (!wire::SkipField(&input, tag, &copy)) return false;
    }
    return target.MergeFromString(field);
}

/// Reads up to the input's limit. `parse_own` does the same for each message in the field with this number.
bool parse_around(io::CodedInputStream& input, MessageLite& target, int number,
                  const std::function<bool()>& parse_own) {
    while (const uint32_t tag = input.ReadTag()) {
        if (tag != wire::MakeTag(number, wire::WIRETYPE_LENGTH_DELIMITED)) {
            if (!merge_field(input, tag, target)) return false;
            continue;
        }
        int length = 0;
        if (!input.ReadVarintSizeAsInt(&length)) return false;
        const int64_t end = int64_t{input.CurrentPosition()} + length;
        const io::CodedInputStream::Limit outer = input.PushLimit(length);
        if (!parse_own() || input.CurrentPosition() != end) return false;
        input.PopLimit(outer);
    }
    return input.ConsumedEntireMessage();
}

} // namespace

bool parse_model(io::ZeroCopyInputStream& stream, int bytes, onnx_schema::ModelProto& model,
                 const std::function<bool(onnx_schema::TensorProto&)>& take) {
    io::CodedInputStream input(&stream);
    // A damaged length then claims no memory.
    if (bytes != 0) input.PushLimit(bytes);
    return parse_around(input, model, onnx_schema::ModelProto::kGraphFieldNumber, [&] {
        onnx_schema::GraphProto& graph = *model.mutable_graph();
        return parse_around(input, graph, onnx_schema::GraphProto::kInitializerFieldNumber, [&] {
            onnx_schema::TensorProto item;
            if (!item.MergeFromCodedStream(&input) || !input.ConsumedEntireMessage()) return false;
            if (!take(item)) *graph.add_initializer() = std::move(item);
            return true;
        });
    });
}

} // namespace clgraft::formats::onnx
