add_library(clgraft_headers INTERFACE)
target_include_directories(clgraft_headers INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(clgraft_headers INTERFACE cxx_std_20)
