file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_api_tests SOURCES ${sources} LIBRARIES clgraft_opencl)

# Oclgrind has a GPU's limits, ignores #line, and finds stray accesses and races that PoCL lets pass.
find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  clgraft_add_run(oclgrind COMMAND ${OCLGRIND} --data-races $<TARGET_FILE:clgraft_api_tests> "[simulate]"
                  ENVIRONMENT CLGRAFT_DEVICE=oclgrind ${filled_heap})
  set_tests_properties(oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Invalid (read|write)|data race|OCLGRIND FATAL")
else()
  message(STATUS "Oclgrind was not found, so the tests on it are skipped")
endif()
