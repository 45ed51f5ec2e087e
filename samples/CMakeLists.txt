add_subdirectory(cli)
add_subdirectory(plugin)

add_executable(clgraft_sample_cpp cpp/scale_gelu.cpp)
target_link_libraries(clgraft_sample_cpp PRIVATE clgraft::clgraft)

add_executable(clgraft_sample_c c/add.c)
target_link_libraries(clgraft_sample_c PRIVATE clgraft::clgraft)

if(TARGET clgraft_ep AND TARGET clgraft_onnxruntime)
  add_executable(clgraft_sample_provider cpp/provider.cpp)
  target_link_libraries(clgraft_sample_provider PRIVATE clgraft_onnxruntime)
endif()
