#include "onnx/parse_model.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include <map>

namespace clgraft::formats::onnx {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::MessageLite;
using onnx_schema::GraphProto;
using onnx_schema::ModelProto;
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

/// By the number of a field of messages: what reads one of them, up to the input's limit.
using field_parsers = std::map<int, std::function<bool()>>;

/// Reads up to the input's limit. A field that has no parser is copied on its way, so it should be a small one.
bool parse_fields(io::CodedInputStream& input, MessageLite& target, const field_parsers& parsers) {
    while (const uint32_t tag = input.ReadTag()) {
        const auto parser = parsers.find(wire::GetTagFieldNumber(tag));
        if (parser == parsers.end() || wire::GetTagWireType(tag) != wire::WIRETYPE_LENGTH_DELIMITED) {
            if (!merge_field(input, tag, target)) return false;
            continue;
        }
        int length = 0;
        if (!input.ReadVarintSizeAsInt(&length)) return false;
        const int64_t end = int64_t{input.CurrentPosition()} + length;
        const io::CodedInputStream::Limit outer = input.PushLimit(length);
        if (!parser->second() || input.CurrentPosition() != end) return false;
        input.PopLimit(outer);
    }
    return input.ConsumedEntireMessage();
}

} // namespace

bool parse_model(io::ZeroCopyInputStream& stream, int bytes, ModelProto& model,
                 const std::function<bool(onnx_schema::TensorProto&)>& take) {
    io::CodedInputStream input(&stream);
    // A damaged length then claims no memory.
    if (bytes != 0) input.PushLimit(bytes);
    const auto whole = [&](MessageLite& target) {
        return target.MergeFromCodedStream(&input) && input.ConsumedEntireMessage();
    };
    const auto initializer = [&] {
        onnx_schema::TensorProto item;
        if (!whole(item)) return false;
        if (!take(item)) *model.mutable_graph()->add_initializer() = std::move(item);
        return true;
    };
    const field_parsers of_graph{
        {GraphProto::kInitializerFieldNumber, initializer},
        {GraphProto::kNodeFieldNumber, [&] { return whole(*model.mutable_graph()->add_node()); }}};
    const field_parsers of_model{
        {ModelProto::kGraphFieldNumber, [&] { return parse_fields(input, *model.mutable_graph(), of_graph); }},
        {ModelProto::kFunctionsFieldNumber, [&] { return whole(*model.add_functions()); }}};
    return parse_fields(input, model, of_model);
}

} // namespace clgraft::formats::onnx
