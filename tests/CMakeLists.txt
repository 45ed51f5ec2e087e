find_package(Catch2 REQUIRED)

# Optimising the tests would double the time of a build.
add_compile_options(-O0)
set(seconds_for_a_test 900)
# The drivers' compilers take three times as long there.
if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
  set(seconds_for_a_test 2700)
endif()

add_library(clgraft_test_support STATIC support/main.cpp support/support.cpp support/process.cpp)
target_include_directories(clgraft_test_support PUBLIC support)
target_compile_definitions(clgraft_test_support PUBLIC CLGRAFT_CATCH_VERSION=${Catch2_VERSION_MAJOR})
target_link_libraries(clgraft_test_support PUBLIC clgraft::clgraft Catch2::Catch2 fmt::fmt Threads::Threads)

# clgraft_add_tests(NAME SOURCES file... [LIBRARIES target...] [ENVIRONMENT NAME=VALUE...])
# Makes one Catch2 program, with a CTest test for each source file. Tests find the checkout in $CLGRAFT_SOURCE_DIR.
function(clgraft_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "SOURCES;LIBRARIES;ENVIRONMENT")
  add_executable(${name} ${given_SOURCES})
  clgraft_unite(${name})
  target_link_libraries(${name} PRIVATE clgraft_test_support ${given_LIBRARIES})
  foreach(source IN LISTS given_SOURCES)
    get_filename_component(stem ${source} NAME_WE)
    clgraft_add_run(${name}.${stem} COMMAND ${name} --filenames-as-tags "[#${stem}]~[.]" ENVIRONMENT ${given_ENVIRONMENT})
  endforeach()
endfunction()

# clgraft_add_run(NAME COMMAND word... [ENVIRONMENT NAME=VALUE...]) keeps the test out of the user's cache, and the
# user's tuning results out of the test.
function(clgraft_add_run name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${given_COMMAND})
  set(environment CLGRAFT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache CLGRAFT_TUNING=off CLGRAFT_SOURCE_DIR=${PROJECT_SOURCE_DIR}
                  ${given_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT ${seconds_for_a_test} SKIP_RETURN_CODE 77)
  # These are for scripts/test-sweeps.
  if(name MATCHES "(built_ins|[.]standard|[.]failed_calls|[.]soak)$")
    set_tests_properties(${name} PROPERTIES LABELS sweep)
  endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
# Oclgrind leaves a constant's padding as the heap had it, where a stale 1 passes for a member. So the heap is filled.
set(filled_heap GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=85)

foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# The suites leave out their runs on the simulator where it is missing.
if(NOT OCLGRIND)
  clgraft_add_run(oclgrind COMMAND sh -c "echo 'SKIPPED Oclgrind is not installed' && exit 77")
endif()
