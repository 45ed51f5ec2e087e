# The Python tests beside this file need ONNX Runtime itself: scripts/test-onnxruntime runs them.
if(NOT TARGET clgraft_ort)
  return()
endif()
add_custom_target(clgraft_ort_tests DEPENDS clgraft_ort)

find_library(onnxruntime_library onnxruntime NO_CACHE HINTS ${ONNXRUNTIME_ROOT}/lib)
if(onnxruntime_library)
  add_executable(clgraft_ort_in_process in_process.cpp)
  target_link_libraries(clgraft_ort_in_process PRIVATE clgraft::ort ${onnxruntime_library})
  add_dependencies(clgraft_ort_tests clgraft_ort_in_process)
endif()
