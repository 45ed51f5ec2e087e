file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(harness ${sources})
list(FILTER harness INCLUDE REGEX "/table[^/]*$")
list(REMOVE_ITEM sources ${harness})
clgraft_add_tests(clgraft_built_in_tests SOURCES ${sources} LIBRARIES clgraft_opencl nlohmann_json::nlohmann_json)
target_sources(clgraft_built_in_tests PRIVATE ${harness})
add_dependencies(clgraft_built_in_tests clgraft_cli)

# tests/api looks for Oclgrind, and tests/cuda runs the table on CUDA.
if(OCLGRIND)
  clgraft_add_run(oclgrind.built_ins COMMAND ${OCLGRIND} --data-races $<TARGET_FILE:clgraft_built_in_tests> "[table]"
                  ENVIRONMENT CLGRAFT_DEVICE=oclgrind CLGRAFT_LARGE_CASES=skip)
  # Oclgrind has no frame pointers, so each of its allocations seems to have a new stack, and ASan slows to a crawl.
  set_tests_properties(oclgrind.built_ins PROPERTIES ENVIRONMENT_MODIFICATION ASAN_OPTIONS=string_append::malloc_context_size=2)
  set_tests_properties(oclgrind.built_ins PROPERTIES FAIL_REGULAR_EXPRESSION
                       "Invalid (read|write)|data race|divergence|OCLGRIND FATAL")
endif()
