set(ONNXRUNTIME_ROOT "" CACHE PATH "The prefix of ONNX Runtime, for its headers: 1.24 or later for the provider")
find_path(onnxruntime_headers onnxruntime_c_api.h NO_CACHE HINTS ${ONNXRUNTIME_ROOT}/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT onnxruntime_headers)
  set(left_out "libclgraft_ort and libclgraft_ep are not built")
  if(ONNXRUNTIME_ROOT)
    message(WARNING "${left_out}: there is no onnxruntime_c_api.h under ${ONNXRUNTIME_ROOT}/include")
  else()
    message(STATUS "${left_out}: give -DONNXRUNTIME_ROOT=PREFIX for ONNX Runtime's headers")
  endif()
  return()
endif()
message(STATUS "libclgraft_ort is built with the headers in ${onnxruntime_headers}")

# Only samples and tests link to ONNX Runtime itself.
find_library(onnxruntime_library onnxruntime NO_CACHE HINTS ${ONNXRUNTIME_ROOT}/lib)
if(onnxruntime_library)
  add_library(clgraft_onnxruntime INTERFACE)
  target_include_directories(clgraft_onnxruntime SYSTEM INTERFACE ${onnxruntime_headers})
  target_link_libraries(clgraft_onnxruntime INTERFACE ${onnxruntime_library})
endif()

set(include_folder $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/register\\.cpp$")
add_library(clgraft_ort_common STATIC ${sources})
clgraft_unite(clgraft_ort_common)
target_include_directories(clgraft_ort_common PUBLIC . ${include_folder})
target_include_directories(clgraft_ort_common SYSTEM PUBLIC ${onnxruntime_headers})
target_link_libraries(clgraft_ort_common PUBLIC clgraft::clgraft fmt::fmt Threads::Threads
                                         PRIVATE nlohmann_json::nlohmann_json)

# Neither library is linked to ONNX Runtime, so one binary serves every release.
function(clgraft_add_runtime_library name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE clgraft_ort_common)
  # ONNX Runtime unloads a library, which would take the drivers away from under their threads.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete ${clgraft_no_undefined}
                                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map INSTALL_RPATH $ORIGIN)
endfunction()

clgraft_add_runtime_library(clgraft_ort register.cpp)
add_library(clgraft::ort ALIAS clgraft_ort)
target_include_directories(clgraft_ort PUBLIC ${include_folder})
target_include_directories(clgraft_ort SYSTEM PUBLIC $<BUILD_INTERFACE:${onnxruntime_headers}>)

file(STRINGS ${onnxruntime_headers}/onnxruntime_c_api.h version_line REGEX "^#define ORT_API_VERSION ")
string(REGEX MATCH "[0-9]+" headers_version "${version_line}")
if(headers_version LESS 24)
  message(STATUS "libclgraft_ep is not built: it needs the headers of ONNX Runtime 1.24 or later")
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS provider/*.cpp)
clgraft_add_runtime_library(clgraft_ep ${sources})
clgraft_unite(clgraft_ep)
# It hands graphs to the C API in ONNX's own format.
target_link_libraries(clgraft_ep PRIVATE clgraft_onnx_schema)
