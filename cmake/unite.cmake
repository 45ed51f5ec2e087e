# clgraft_unite(TARGET WHETHER) compiles the target's C++ files of each folder as one unit, which shares the work of
# parsing headers and instantiating templates. That fails where two files of a folder have a private name in common.
function(clgraft_unite target whether)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(folder ${path} DIRECTORY)
    get_filename_component(group ${folder} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${whether} UNITY_BUILD_MODE GROUP)
endfunction()
