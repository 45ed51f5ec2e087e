file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(clgraft_primitives STATIC ${sources})
target_include_directories(clgraft_primitives PUBLIC .)
target_link_libraries(clgraft_primitives PUBLIC clgraft_ir PRIVATE clgraft_kernels)
