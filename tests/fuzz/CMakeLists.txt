# The command and the library export none of their parsers, so those are compiled again.
set(command ${PROJECT_SOURCE_DIR}/samples/cli)
set(library ${PROJECT_SOURCE_DIR}/interfaces/c)
add_library(clgraft_fuzz_targets STATIC targets.cpp ${command}/flag_values.cpp ${library}/binder/by_value.cpp
                                        ${library}/binder/parameters.cpp ${library}/binder/values.cpp)
target_include_directories(clgraft_fuzz_targets PRIVATE ${command} ${library})
target_link_libraries(clgraft_fuzz_targets PUBLIC clgraft_formats clgraft_tune PRIVATE nlohmann_json::nlohmann_json)

clgraft_add_tests(clgraft_property_tests SOURCES damaged_files.cpp LIBRARIES clgraft_fuzz_targets)

# scripts/fuzz builds this.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(clgraft_fuzzer fuzzer.cpp)
  target_link_libraries(clgraft_fuzzer PRIVATE clgraft_fuzz_targets -fsanitize=fuzzer)
endif()
