cmake_minimum_required(VERSION 3.22)
include(cmake/dependencies.cmake)
clgraft_require_compiler()
project(clgraft VERSION 0.1.0 DESCRIPTION "Runs your own GPU kernels inside a network" LANGUAGES C CXX)

option(CLGRAFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CLGRAFT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CLGRAFT_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(CLGRAFT_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
option(CLGRAFT_UNITY_BUILD "Compile each folder as one unit, which is faster from scratch" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Host code is never the bottleneck, and -O2 compiles much sooner than -O3. GCC 12's -Wrestrict misfires on std::string.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -Wpedantic $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
                    $<$<BOOL:${CLGRAFT_WARNINGS_AS_ERRORS}>:-Werror>)

# A sanitizer's runtime is in the program, so its libraries lack those symbols.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(clgraft_no_undefined LINKER:--no-undefined)
endif()
include(cmake/unite.cmake)

clgraft_find_dependencies()

add_library(clgraft_opencl INTERFACE)
target_link_libraries(clgraft_opencl INTERFACE OpenCL::OpenCL)
target_compile_definitions(clgraft_opencl INTERFACE CL_TARGET_OPENCL_VERSION=120 CL_HPP_TARGET_OPENCL_VERSION=120
                                                    CL_HPP_MINIMUM_OPENCL_VERSION=120)

# Each layer exports its own include path and links only those below it.
add_subdirectory(api)
add_subdirectory(cl_kernels)
add_subdirectory(engine)
add_subdirectory(primitives)
add_subdirectory(formats)
add_subdirectory(interfaces/c)
add_subdirectory(interfaces/onnxruntime)
add_subdirectory(samples)
add_subdirectory(interfaces/python)
if(CLGRAFT_INSTALL)
  include(cmake/install.cmake)
endif()

if(CLGRAFT_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(CLGRAFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
