add_subdirectory(onnx)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(clgraft_formats STATIC ${sources})
clgraft_unite(clgraft_formats)
target_include_directories(clgraft_formats PUBLIC .)
target_link_libraries(clgraft_formats PUBLIC clgraft_primitives clgraft_passes
                                      PRIVATE clgraft_onnx_schema pugixml::pugixml nlohmann_json::nlohmann_json)
