add_library(clgraft_fuzz_targets STATIC targets.cpp)
target_link_libraries(clgraft_fuzz_targets PUBLIC clgraft_formats clgraft_tune)

clgraft_add_tests(clgraft_property_tests SOURCES damaged_files.cpp LIBRARIES clgraft_fuzz_targets)

# scripts/fuzz builds this.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(clgraft_fuzzer fuzzer.cpp)
  target_link_libraries(clgraft_fuzzer PRIVATE clgraft_fuzz_targets -fsanitize=fuzzer)
endif()
