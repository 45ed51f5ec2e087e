set(ONNXRUNTIME_ROOT "" CACHE PATH "The prefix of ONNX Runtime 1.17 or later, for its headers")
find_path(onnxruntime_headers onnxruntime_c_api.h NO_CACHE HINTS ${ONNXRUNTIME_ROOT}/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT onnxruntime_headers)
  if(ONNXRUNTIME_ROOT)
    message(WARNING "libclgraft_ort is not built: there is no onnxruntime_c_api.h under ${ONNXRUNTIME_ROOT}/include")
  else()
    message(STATUS "libclgraft_ort is not built: give -DONNXRUNTIME_ROOT=PREFIX for ONNX Runtime's headers")
  endif()
  return()
endif()
message(STATUS "libclgraft_ort is built with the headers in ${onnxruntime_headers}")

# It is not linked to ONNX Runtime, so one binary serves every release.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(clgraft_ort SHARED ${sources})
clgraft_unite(clgraft_ort ${CLGRAFT_UNITY_BUILD})
add_library(clgraft::ort ALIAS clgraft_ort)
target_include_directories(clgraft_ort PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(clgraft_ort SYSTEM PUBLIC $<BUILD_INTERFACE:${onnxruntime_headers}>)
target_link_libraries(clgraft_ort PRIVATE clgraft::clgraft fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
# ONNX Runtime unloads a library with its session options, which would take the drivers away from under their threads.
target_link_options(clgraft_ort PRIVATE LINKER:-z,nodelete ${clgraft_no_undefined}
                                        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(clgraft_ort PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map INSTALL_RPATH $ORIGIN)
