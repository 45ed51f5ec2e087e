add_executable(clgraft_frozen_c_client client.c)
target_include_directories(clgraft_frozen_c_client PRIVATE include)
# The file alone, so that today's headers are out of reach.
target_link_libraries(clgraft_frozen_c_client PRIVATE $<TARGET_LINKER_FILE:clgraft>)
set_target_properties(clgraft_frozen_c_client PROPERTIES BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(clgraft_frozen_c_client clgraft)
clgraft_add_run(frozen.c COMMAND clgraft_frozen_c_client)

add_executable(clgraft_frozen_cpp_client client.cpp)
target_link_libraries(clgraft_frozen_cpp_client PRIVATE clgraft::clgraft)
clgraft_add_run(frozen.cpp COMMAND clgraft_frozen_cpp_client)
