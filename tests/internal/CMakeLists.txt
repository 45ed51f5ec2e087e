file(GLOB sources CONFIGURE_DEPENDS *.cpp)
clgraft_add_tests(clgraft_internal_tests SOURCES ${sources} LIBRARIES clgraft_tune clgraft_opencl)
target_include_directories(clgraft_internal_tests PRIVATE ${PROJECT_SOURCE_DIR}/cl_kernels ${PROJECT_SOURCE_DIR}/cl_kernels/elementwise)
set_source_files_properties(shared_math.cpp PROPERTIES COMPILE_OPTIONS -O1)
