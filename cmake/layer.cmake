# clgraft_layer(NAME [USES target...] [PRIVATE target...]) makes the static library clgraft_NAME of the source in
# the folder NAME. Its headers are included as "NAME/file.hpp", and only by the layers that use it: the include path has a link
# to this one folder, and not to its neighbours.
function(clgraft_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "USES;PRIVATE")
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root}/engine)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${root}/engine/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(clgraft_${name} STATIC ${sources})
  clgraft_unite(clgraft_${name})
  target_include_directories(clgraft_${name} PUBLIC ${root}/engine)
  target_link_libraries(clgraft_${name} PUBLIC ${given_USES} PRIVATE ${given_PRIVATE})
endfunction()
