# The package finds the library and the command in its own lib/ and bin/.
if(SKBUILD)
  set_target_properties(clgraft_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  # A wheel holds no links, so the library has only its SONAME.
  set_property(TARGET clgraft PROPERTY VERSION)
  install(TARGETS clgraft LIBRARY DESTINATION clgraft/lib NAMELINK_SKIP)
  install(TARGETS clgraft_precompile DESTINATION clgraft/lib)
  install(TARGETS clgraft_cli RUNTIME DESTINATION clgraft/bin)
elseif(PROJECT_IS_TOP_LEVEL)
  # With PYTHONPATH=build/python, the package runs from the checkout.
  set(package ${PROJECT_BINARY_DIR}/python/clgraft)
  file(REMOVE_RECURSE ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS clgraft/*.py)
  foreach(path IN LISTS modules CMAKE_LIBRARY_OUTPUT_DIRECTORY CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    get_filename_component(name ${path} NAME)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
