find_package(pugixml REQUIRED)
add_subdirectory(formats/onnx)
file(GLOB format_sources CONFIGURE_DEPENDS formats/*.cpp formats/onnx/*.cpp)
add_library(clgraft_formats STATIC ${format_sources})
clgraft_unite(clgraft_formats)
target_include_directories(clgraft_formats PUBLIC formats)
target_link_libraries(clgraft_formats PUBLIC clgraft_primitives PRIVATE clgraft_onnx_schema pugixml::pugixml nlohmann_json::nlohmann_json)

# CLBlast is loaded at run time, so only its header is needed here.
find_path(CLGRAFT_CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED)
file(GLOB api_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(clgraft SHARED ${api_sources})
clgraft_unite(clgraft)
add_library(clgraft::clgraft ALIAS clgraft)
target_link_libraries(clgraft PUBLIC clgraft_headers PRIVATE clgraft_formats clgraft_engine clgraft_opencl nlohmann_json::nlohmann_json)
target_include_directories(clgraft SYSTEM PRIVATE ${CLGRAFT_CLBLAST_INCLUDE_DIR})
target_compile_definitions(clgraft PRIVATE CLGRAFT_VERSION="${PROJECT_VERSION}")
target_link_options(clgraft PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map ${clgraft_no_undefined})
# The interface only grows, so every release has one SONAME, whatever its major version.
set_target_properties(clgraft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                         LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

add_subdirectory(onnxruntime)
