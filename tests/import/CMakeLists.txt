add_library(clgraft_model_builder STATIC support/model_builder.cpp support/from_c.c)
target_include_directories(clgraft_model_builder PUBLIC support ../cli)
target_link_libraries(clgraft_model_builder PUBLIC clgraft_test_support clgraft_onnx_schema nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_import_tests SOURCES ${sources} LIBRARIES clgraft_model_builder)
add_dependencies(clgraft_import_tests clgraft_cli)
