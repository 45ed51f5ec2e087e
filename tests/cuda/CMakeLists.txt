option(CLGRAFT_REQUIRE_NVRTC "Fail where the CUDA tests would be skipped for want of NVRTC" OFF)

# These run on any CUDA device: under CTest the recording driver's, under scripts/gpu-check a real one.
set(device_tests elementwise.cpp kernels.cpp)

set(roots $ENV{CUDA_HOME} /usr/local/cuda)
set(target_folder targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
find_library(CLGRAFT_NVRTC_LIBRARY nvrtc HINTS ${roots} PATH_SUFFIXES lib64 lib ${target_folder}/lib)
find_path(CLGRAFT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${roots} PATH_SUFFIXES include ${target_folder}/include)
if(NOT CLGRAFT_NVRTC_LIBRARY OR NOT EXISTS ${CLGRAFT_CUDA_INCLUDE_DIR}/cuda.h)
  set(reason "The CUDA tests need NVRTC and cuda.h: set CUDA_HOME to what scripts/setup-cuda prints")
  if(CLGRAFT_REQUIRE_NVRTC)
    message(FATAL_ERROR ${reason})
  endif()
  message(STATUS ${reason})
  add_executable(clgraft_cuda_tests ${device_tests})
  target_link_libraries(clgraft_cuda_tests PRIVATE clgraft_test_support)
  clgraft_add_run(clgraft_cuda_tests COMMAND sh -c "echo 'SKIPPED ${reason}' && exit 77")
  return()
endif()

find_file(CLGRAFT_OLDEST_NVRTC libnvrtc.so.11.2 HINTS $ENV{XDG_CACHE_HOME} $ENV{HOME}/.cache
          PATH_SUFFIXES clgraft-nvrtc-11/nvidia/cuda_nvrtc/lib)

# It compiles kernels for the host, with a _Float16 that Clang 14 lacks on x86.
set(host_compiler ${CMAKE_CXX_COMPILER})
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(host_compiler g++)
endif()
add_library(clgraft_recording_driver SHARED recording/compiler.cpp recording/devices.cpp recording/host_code.cpp
                                            recording/streams.cpp)
clgraft_unite(clgraft_recording_driver)
target_include_directories(clgraft_recording_driver SYSTEM PUBLIC ${CLGRAFT_CUDA_INCLUDE_DIR})
target_include_directories(clgraft_recording_driver INTERFACE recording)
target_compile_definitions(clgraft_recording_driver PRIVATE REAL_NVRTC="${CLGRAFT_NVRTC_LIBRARY}"
                                                            HOST_COMPILER="${host_compiler}")
target_link_libraries(clgraft_recording_driver PRIVATE ${CLGRAFT_NVRTC_LIBRARY} fmt::fmt nlohmann_json::nlohmann_json
                                                       ${CMAKE_DL_LIBS})
# In a folder of its own, where nothing finds it unasked.
set(driver_folder ${PROJECT_BINARY_DIR}/recording)
set_target_properties(clgraft_recording_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                                          LIBRARY_OUTPUT_DIRECTORY ${driver_folder})
set(on_recording_driver LD_LIBRARY_PATH=${driver_folder} CLGRAFT_NVRTC=${driver_folder}/libcuda.so.1 CLGRAFT_DEVICE=cuda)

clgraft_add_tests(clgraft_cuda_tests SOURCES ${device_tests} ENVIRONMENT ${on_recording_driver})
add_dependencies(clgraft_cuda_tests clgraft_recording_driver)

clgraft_add_tests(clgraft_cuda_driver_tests SOURCES binaries.cpp driver.cpp LIBRARIES clgraft_recording_driver
                  ENVIRONMENT ${on_recording_driver})
target_include_directories(clgraft_cuda_driver_tests PRIVATE ${PROJECT_SOURCE_DIR}/engine/backends/cuda)
target_compile_definitions(clgraft_cuda_driver_tests PRIVATE REAL_NVRTC="${CLGRAFT_NVRTC_LIBRARY}"
                                                             OLDEST_NVRTC="${CLGRAFT_OLDEST_NVRTC}")
add_dependencies(clgraft_cuda_driver_tests clgraft_cli)

clgraft_add_run(clgraft_cuda_tests.portable COMMAND clgraft_api_tests "[portable]" ENVIRONMENT ${on_recording_driver})
clgraft_add_run(clgraft_cuda_tests.built_ins COMMAND clgraft_built_in_tests "[table]"
                ENVIRONMENT ${on_recording_driver} CLGRAFT_LARGE_CASES=compile)

# The same driver with NVRTC 11 behind it. That finds its built-ins only on the search path.
if(CLGRAFT_OLDEST_NVRTC)
  add_library(clgraft_recording_nvrtc_11 MODULE recording/compiler.cpp)
  target_compile_definitions(clgraft_recording_nvrtc_11 PRIVATE REAL_NVRTC="${CLGRAFT_OLDEST_NVRTC}")
  target_link_libraries(clgraft_recording_nvrtc_11 PRIVATE ${CLGRAFT_OLDEST_NVRTC} clgraft_recording_driver
                                                           nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
  add_dependencies(clgraft_cuda_tests clgraft_recording_nvrtc_11)
  get_filename_component(oldest_folder ${CLGRAFT_OLDEST_NVRTC} DIRECTORY)
  set(on_oldest LD_LIBRARY_PATH=${driver_folder}:${oldest_folder} CLGRAFT_NVRTC=$<TARGET_FILE:clgraft_recording_nvrtc_11>
                CLGRAFT_DEVICE=cuda)
  clgraft_add_run(clgraft_cuda_tests.nvrtc_11 COMMAND clgraft_cuda_tests --filenames-as-tags "[#kernels]" ENVIRONMENT ${on_oldest})
  clgraft_add_run(clgraft_cuda_tests.nvrtc_11_built_ins COMMAND clgraft_built_in_tests "[table]"
                  ENVIRONMENT ${on_oldest} CLGRAFT_LARGE_CASES=compile CLGRAFT_SAMPLE_CASES=1)
else()
  clgraft_add_run(clgraft_cuda_tests.nvrtc_11
                  COMMAND sh -c "echo 'SKIPPED It needs NVRTC 11, which scripts/setup-cuda fetches' && exit 77")
endif()

# A fault in a destructor fails no call that a test can see.
get_directory_property(all_tests TESTS)
set_tests_properties(${all_tests} PROPERTIES FAIL_REGULAR_EXPRESSION "recording driver:")
