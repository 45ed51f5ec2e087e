# The Python tests beside this file need ONNX Runtime itself: scripts/test-onnxruntime runs them.
if(NOT TARGET clgraft_ort)
  return()
endif()
add_custom_target(clgraft_ort_tests DEPENDS clgraft_ort)

if(TARGET clgraft_onnxruntime)
  add_executable(clgraft_ort_in_process in_process.cpp)
  target_link_libraries(clgraft_ort_in_process PRIVATE clgraft::ort clgraft_onnxruntime)
  add_dependencies(clgraft_ort_tests clgraft_ort_in_process)
endif()

if(TARGET clgraft_recording_driver)
  get_directory_property(on_recording_driver DIRECTORY ../cuda DEFINITION on_recording_driver)
  clgraft_add_tests(clgraft_ort_cuda_tests SOURCES cuda_provider.cpp LIBRARIES clgraft::ort clgraft_recording_driver
                    ENVIRONMENT ${on_recording_driver})
  target_sources(clgraft_ort_cuda_tests PRIVATE mock_runtime.cpp)
  add_dependencies(clgraft_ort_tests clgraft_ort_cuda_tests)
else()
  clgraft_add_run(clgraft_ort_cuda_tests COMMAND sh -c "echo 'SKIPPED for want of the recording driver' && exit 77")
endif()
