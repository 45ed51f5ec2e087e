file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_cli_tests SOURCES ${sources} LIBRARIES nlohmann_json::nlohmann_json)
add_dependencies(clgraft_cli_tests clgraft_cli clgraft_sample_c clgraft_sample_cpp)

add_library(clgraft_short_write MODULE short_write.c)
target_link_libraries(clgraft_short_write PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(clgraft_cli_tests clgraft_short_write)
