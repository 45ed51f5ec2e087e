clgraft_add_tests(clgraft_test_schedule SOURCES schedules.cpp LIBRARIES clgraft_plan)
target_sources(clgraft_test_schedule PRIVATE checker.cpp)

clgraft_add_tests(clgraft_test_streams SOURCES same_bits.cpp threads.cpp LIBRARIES clgraft_opencl)
target_sources(clgraft_test_streams PRIVATE random_network.cpp)
clgraft_add_run(clgraft_test_streams.two_devices COMMAND clgraft_test_streams [two_devices]
                ENVIRONMENT "POCL_DEVICES=basic pthread")
# scripts/test-threads runs these.
set_tests_properties(clgraft_test_streams.same_bits clgraft_test_streams.threads clgraft_test_streams.two_devices
                     PROPERTIES LABELS threads)

# Oclgrind is the second platform. Without it or PoCL, the test says that it is skipped.
set(vendors ${CMAKE_CURRENT_BINARY_DIR}/vendors)
find_library(CLGRAFT_OCLGRIND_ICD oclgrind-rt-icd PATH_SUFFIXES oclgrind)
find_file(CLGRAFT_POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors)
set(both_platforms)
if(CLGRAFT_OCLGRIND_ICD AND CLGRAFT_POCL_ICD)
  file(CONFIGURE OUTPUT ${vendors}/oclgrind.icd CONTENT "${CLGRAFT_OCLGRIND_ICD}\n")
  configure_file(${CLGRAFT_POCL_ICD} ${vendors}/pocl.icd COPYONLY)
  set(both_platforms OCL_ICD_VENDORS=${vendors})
endif()
clgraft_add_run(clgraft_test_streams.two_platforms COMMAND clgraft_test_streams [two_platforms]
                ENVIRONMENT ${both_platforms})

clgraft_add_tests(clgraft_test_custom_op SOURCES custom_op_nodes.cpp custom_op_calls.cpp command_line.cpp
                  LIBRARIES clgraft_opencl nlohmann_json::nlohmann_json)
target_sources(clgraft_test_custom_op PRIVATE c_operator.c)
add_dependencies(clgraft_test_custom_op clgraft_cli clgraft_sample_plugin)
