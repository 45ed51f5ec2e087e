file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_tuning_tests SOURCES ${sources} LIBRARIES nlohmann_json::nlohmann_json PkgConfig::xxhash)
target_include_directories(clgraft_tuning_tests PRIVATE ../cli)
add_dependencies(clgraft_tuning_tests clgraft_cli)
