# The schema gets a package of our own, so that its classes never meet another library's in one process. It also gets
# the fields that change a model's meaning and that ONNX 1.12 lacks: a parser skips those that it does not know.
file(READ ${ONNX_PROTO} schema)
string(REPLACE "package onnx;" "package clgraft.onnx_schema;" schema "${schema}")
if(NOT schema MATCHES "attribute_proto = 11")
  string(REPLACE "message FunctionProto {" "message FunctionProto { repeated AttributeProto attribute_proto = 11;" schema "${schema}")
endif()
if(NOT schema MATCHES "value_info = 12")
  string(REPLACE "message FunctionProto {" "message FunctionProto { repeated ValueInfoProto value_info = 12;" schema "${schema}")
endif()
if(NOT schema MATCHES "overload = 13")
  string(REPLACE "message FunctionProto {" "message FunctionProto { optional string overload = 13;" schema "${schema}")
  string(REPLACE "message NodeProto {" "message NodeProto { optional string overload = 8;" schema "${schema}")
endif()
file(CONFIGURE OUTPUT onnx_schema.proto CONTENT "@schema@" @ONLY)
add_custom_command(OUTPUT onnx_schema.pb.cc onnx_schema.pb.h
                   COMMAND protobuf::protoc --cpp_out=lite:. onnx_schema.proto
                   DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/onnx_schema.proto)

# The runtime is shared because Debian's static one cannot go into a shared library. Lite keeps no registry of schemas.
add_library(clgraft_onnx_schema STATIC onnx_schema.pb.cc)
target_include_directories(clgraft_onnx_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(clgraft_onnx_schema PRIVATE -w)
target_link_libraries(clgraft_onnx_schema PUBLIC protobuf::libprotobuf-lite)
