add_library(clgraft_disguising_layer SHARED disguising_layer.cpp)
target_link_libraries(clgraft_disguising_layer PRIVATE clgraft_opencl nlohmann_json::nlohmann_json)

clgraft_add_tests(clgraft_driver_tests SOURCES capabilities.cpp device_choice.cpp division.cpp large_cards.cpp
                  parameter_types.cpp LIBRARIES clgraft_disguising_layer nlohmann_json::nlohmann_json
                  ENVIRONMENT OPENCL_LAYERS=$<TARGET_FILE:clgraft_disguising_layer> "POCL_DEVICES=pthread pthread")

find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  clgraft_add_run(oclgrind.parameter_types COMMAND ${OCLGRIND} $<TARGET_FILE:clgraft_driver_tests> "[simulate]"
                  ENVIRONMENT CLGRAFT_DEVICE=oclgrind ${filled_heap})
  set_tests_properties(oclgrind.parameter_types PROPERTIES FAIL_REGULAR_EXPRESSION "Invalid (read|write)|OCLGRIND FATAL")
endif()
