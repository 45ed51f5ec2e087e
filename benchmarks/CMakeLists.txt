find_package(benchmark REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(clgraft_benchmarks ${sources})
target_link_libraries(clgraft_benchmarks PRIVATE clgraft::clgraft clgraft_opencl benchmark::benchmark fmt::fmt ${CMAKE_DL_LIBS})
