file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS *.cl *.cu *.h *.inc)
add_custom_command(
  OUTPUT embedded_files.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded_files.cpp "-DFILES=${kernel_files}" -P ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake
  DEPENDS ${kernel_files} ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake
  VERBATIM)
add_library(clgraft_kernels STATIC embedded_files.cpp)
target_include_directories(clgraft_kernels PUBLIC include)
