add_subdirectory(cli)
add_subdirectory(plugin)

add_executable(clgraft_sample_cpp cpp/scale_gelu.cpp)
target_link_libraries(clgraft_sample_cpp PRIVATE clgraft::clgraft)

add_executable(clgraft_sample_c c/add.c)
target_link_libraries(clgraft_sample_c PRIVATE clgraft::clgraft)
