file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_onnx_node_tests SOURCES ${sources} LIBRARIES clgraft_onnx_schema)
