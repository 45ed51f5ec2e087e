add_library(clgraft_sample_plugin MODULE nms.cpp)
target_link_libraries(clgraft_sample_plugin PRIVATE clgraft_headers clgraft_opencl)
target_link_options(clgraft_sample_plugin PRIVATE LINKER:--no-undefined)
