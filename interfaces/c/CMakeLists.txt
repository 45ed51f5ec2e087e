file(GLOB sources CONFIGURE_DEPENDS *.cpp binder/*.cpp study/*.cpp)
add_library(clgraft SHARED ${sources})
clgraft_unite(clgraft)
add_library(clgraft::clgraft ALIAS clgraft)
add_dependencies(clgraft clgraft_precompile)
target_link_libraries(clgraft PUBLIC clgraft_headers PRIVATE clgraft_formats clgraft_tune clgraft_opencl nlohmann_json::nlohmann_json)
target_include_directories(clgraft PRIVATE .)
target_include_directories(clgraft SYSTEM PRIVATE ${CLGRAFT_CLBLAST_INCLUDE_DIR})
target_compile_definitions(clgraft PRIVATE CLGRAFT_VERSION="${PROJECT_VERSION}")
# A driver's threads may run its code after the last object has been released.
target_link_options(clgraft PRIVATE LINKER:-z,nodelete LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map ${clgraft_no_undefined})
# The interface only grows, so every release has one SONAME, whatever its major version.
set_target_properties(clgraft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                         LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
