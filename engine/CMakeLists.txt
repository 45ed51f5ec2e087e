include(${PROJECT_SOURCE_DIR}/cmake/layer.cmake)

clgraft_layer(ir USES clgraft_headers fmt::fmt PkgConfig::xxhash PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(clgraft_ir PUBLIC CLGRAFT_BUILDING_LIBRARY)
clgraft_layer(passes USES clgraft_ir)
clgraft_layer(backends USES clgraft_ir Threads::Threads PRIVATE clgraft_kernels clgraft_opencl ${CMAKE_DL_LIBS})
clgraft_layer(compile USES clgraft_backends PRIVATE clgraft_kernels nlohmann_json::nlohmann_json)
clgraft_layer(plan USES clgraft_compile clgraft_passes PRIVATE nlohmann_json::nlohmann_json)
clgraft_layer(runtime USES clgraft_plan PRIVATE clgraft_opencl ${CMAKE_DL_LIBS})
clgraft_layer(tune USES clgraft_runtime PRIVATE nlohmann_json::nlohmann_json)

# The library starts it from its own folder.
add_executable(clgraft_precompile precompile.cpp)
target_link_libraries(clgraft_precompile PRIVATE clgraft_opencl Threads::Threads)
set_target_properties(clgraft_precompile PROPERTIES OUTPUT_NAME clgraft-precompile
                                                    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
