include(GNUInstallDirs)

# An MPI outside the loader's path, such as a module's or conda's, must still be found once installed.
set_target_properties(collbench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS collbench)
install(DIRECTORY configs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/collbench)
install(DIRECTORY deploy DESTINATION ${CMAKE_INSTALL_DATADIR}/collbench USE_SOURCE_PERMISSIONS)
install(FILES scripts/completion.bash RENAME collbench
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES scripts/completion.zsh RENAME _collbench
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

install(CODE "set(source_folder [[${PROJECT_SOURCE_DIR}]])
              set(doc_folder [[${CMAKE_INSTALL_DOCDIR}]])")
install(SCRIPT cmake/install_docs.cmake)

install(FILES ${PROJECT_BINARY_DIR}/collbench.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The collbench maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(TARGET collbench_mpi)
  # No library depends on the launcher, which starts the ranks when the user has none.
  file(REAL_PATH ${MPIEXEC_EXECUTABLE} launcher)
  if(launcher MATCHES "hydra")
    set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
  else()
    set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
  endif()
endif()
include(CPack)
