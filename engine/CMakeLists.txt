# ir/ has an include path of its own, so that the primitives can see it and nothing else of the engine.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ir_only)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ir ${CMAKE_CURRENT_BINARY_DIR}/ir_only/ir SYMBOLIC)
file(GLOB ir_sources CONFIGURE_DEPENDS ir/*.cpp)
add_library(clgraft_ir STATIC ${ir_sources})
clgraft_unite(clgraft_ir)
target_include_directories(clgraft_ir PRIVATE . INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/ir_only)
target_compile_definitions(clgraft_ir PUBLIC CLGRAFT_BUILDING_LIBRARY)
target_link_libraries(clgraft_ir PUBLIC clgraft_headers fmt::fmt PkgConfig::xxhash PRIVATE ${CMAKE_DL_LIBS})

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS backends/*.cpp compile/*.cpp passes/*.cpp plan/*.cpp
     runtime/*.cpp tune/*.cpp)
add_library(clgraft_engine STATIC ${engine_sources})
clgraft_unite(clgraft_engine)
target_include_directories(clgraft_engine PUBLIC .)
target_link_libraries(clgraft_engine PUBLIC clgraft_ir Threads::Threads
                                     PRIVATE clgraft_kernels clgraft_opencl nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
