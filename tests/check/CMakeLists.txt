file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_check_tests SOURCES ${sources} LIBRARIES clgraft_opencl nlohmann_json::nlohmann_json)
target_include_directories(clgraft_check_tests PRIVATE ../cli ../plan)
add_dependencies(clgraft_check_tests clgraft_cli)
