# The Python tests beside this file need ONNX Runtime's packages: scripts/test-provider runs them.
if(NOT TARGET clgraft_sample_provider)
  return()
endif()

clgraft_add_tests(clgraft_provider_tests SOURCES threads.cpp
                  LIBRARIES clgraft_onnxruntime clgraft_onnx_schema clgraft_disguising_layer clgraft_opencl
                  ENVIRONMENT OPENCL_LAYERS=$<TARGET_FILE:clgraft_disguising_layer> "POCL_DEVICES=pthread pthread"
                              ORT_DISABLE_TELEMETRY=1)
target_include_directories(clgraft_provider_tests PRIVATE ../drivers)
target_compile_definitions(clgraft_provider_tests PRIVATE CLGRAFT_PROVIDER_LIBRARY="$<TARGET_FILE:clgraft_ep>")
add_dependencies(clgraft_provider_tests clgraft_ep)
set_tests_properties(clgraft_provider_tests.threads PROPERTIES LABELS threads)
