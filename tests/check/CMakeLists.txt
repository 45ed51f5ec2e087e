file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_check_tests SOURCES ${sources} LIBRARIES clgraft_opencl nlohmann_json::nlohmann_json)
# It opens namespace cldnn, whose names clash with ours.
set_source_files_properties(cldnn.cpp PROPERTIES UNITY_GROUP cldnn)
target_include_directories(clgraft_check_tests PRIVATE ../cli ../plan)
add_dependencies(clgraft_check_tests clgraft_cli)
