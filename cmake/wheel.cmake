# A wheel carries the shared libraries that a node may lack. MPI is left out, as it must be the site's.
set(library_folder lib/collbench)

set_target_properties(collbench PROPERTIES INSTALL_RPATH $ORIGIN/../${library_folder})
if(fmt_FOUND)
  get_target_property(fmt_type fmt::fmt TYPE)
  if(fmt_type STREQUAL "SHARED_LIBRARY")
    install(IMPORTED_RUNTIME_ARTIFACTS fmt::fmt LIBRARY DESTINATION ${library_folder})
  endif()
endif()

if(TARGET collbench_gloo_module)
  # The module calls code that the program itself may not use.
  set_target_properties(collbench PROPERTIES ENABLE_EXPORTS ON)
  target_link_options(collbench PRIVATE
    LINKER:--whole-archive,$<TARGET_FILE:collbench_backends>,--no-whole-archive)
  # -Bsymbolic-functions: the program has functions of the same names, which call the module's.
  # --disable-new-dtags: an RPATH, unlike a RUNPATH, also finds the libraries that Gloo needs.
  target_link_options(collbench_gloo_module PRIVATE LINKER:-Bsymbolic-functions,--disable-new-dtags)
  set_target_properties(collbench_gloo_module PROPERTIES INSTALL_RPATH $ORIGIN OUTPUT_NAME backend PREFIX "")
  install(TARGETS collbench_gloo_module RUNTIME_DEPENDENCY_SET gloo_libraries
          LIBRARY DESTINATION ${library_folder}/gloo)
  install(RUNTIME_DEPENDENCY_SET gloo_libraries
          PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so"
          LIBRARY DESTINATION ${library_folder}/gloo)
endif()
