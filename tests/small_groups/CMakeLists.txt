add_library(clgraft_small_groups_layer MODULE layer.cpp)
target_link_libraries(clgraft_small_groups_layer PRIVATE clgraft_opencl)
set(layer OPENCL_LAYERS=$<TARGET_FILE:clgraft_small_groups_layer>)

clgraft_add_tests(clgraft_small_group_tests SOURCES small_groups.cpp LIBRARIES nlohmann_json::nlohmann_json
                  ENVIRONMENT ${layer} CLGRAFT_KERNEL_LIMIT=24)
target_include_directories(clgraft_small_group_tests PRIVATE ../cli)
add_dependencies(clgraft_small_group_tests clgraft_small_groups_layer clgraft_cli)

clgraft_add_run(small_groups.built_ins COMMAND clgraft_built_in_tests "[table]"
                ENVIRONMENT ${layer} CLGRAFT_KERNEL_LIMIT=4 CLGRAFT_LARGE_CASES=skip CLGRAFT_SAMPLE_CASES=1)
