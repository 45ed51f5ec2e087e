cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
include(FetchContent)
# With the folders of a checkout, ccache finds the objects of an earlier build.
FetchContent_Declare(clgraft GIT_REPOSITORY ${URL} GIT_TAG main SOURCE_DIR ${FOLDER} BINARY_DIR ${FOLDER}/build
                     PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build)
FetchContent_MakeAvailable(clgraft)
add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE clgraft::clgraft)
