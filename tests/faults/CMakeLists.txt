add_library(clgraft_failing_layer SHARED failing_layer.cpp)
target_link_libraries(clgraft_failing_layer PRIVATE clgraft_opencl)

add_executable(clgraft_static_objects static_objects.cpp)
target_link_libraries(clgraft_static_objects PRIVATE clgraft::clgraft)

clgraft_add_tests(clgraft_fault_tests SOURCES exits.cpp failed_calls.cpp killed_writers.cpp soak.cpp
                  LIBRARIES clgraft_failing_layer nlohmann_json::nlohmann_json
                  ENVIRONMENT OPENCL_LAYERS=$<TARGET_FILE:clgraft_failing_layer>)
target_include_directories(clgraft_fault_tests PRIVATE ../cli)
add_dependencies(clgraft_fault_tests clgraft_cli clgraft_short_write clgraft_static_objects)
