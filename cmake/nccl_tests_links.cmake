# Links named like nccl-tests' programs. Started through one, collbench runs that test.
include(GNUInstallDirs)

set(built_links ${PROJECT_BINARY_DIR}/libexec/collbench)
set(staged_links ${PROJECT_BINARY_DIR}/CMakeFiles/nccl_tests_links)
file(REMOVE_RECURSE ${staged_links})
file(MAKE_DIRECTORY ${built_links} ${staged_links})
file(RELATIVE_PATH installed_program
     ${CMAKE_INSTALL_FULL_LIBEXECDIR}/collbench ${CMAKE_INSTALL_FULL_BINDIR}/collbench)

foreach(test all_reduce all_gather broadcast reduce reduce_scatter gather scatter alltoall alltoallv
        sendrecv)
  # Builds of nccl-tests with MPI often have the second name.
  foreach(name ${test}_perf ${test}_perf_mpi)
    file(CREATE_LINK ../../collbench ${built_links}/${name} SYMBOLIC)
    if(SKBUILD)
      # A wheel cannot hold links.
      configure_file(cmake/nccl_tests_link.sh.in ${staged_links}/${name} @ONLY)
    else()
      file(CREATE_LINK ${installed_program} ${staged_links}/${name} SYMBOLIC)
    endif()
  endforeach()
endforeach()
install(DIRECTORY ${staged_links}/ DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/collbench
        USE_SOURCE_PERMISSIONS)
