# What `cmake --install` and CPack deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/optpipe")
set(golden_folder "${CMAKE_INSTALL_DATADIR}/optpipe/golden")

install(TARGETS optpipe optpipe_shared optpipe_static EXPORT optpipe
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
if(OPTPIPE_ANALYSIS)
  install(TARGETS optpipe_analysis EXPORT optpipe INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  file(RELATIVE_PATH libraries_from_command "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_property(TARGET optpipe APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${libraries_from_command}")
endif()
install(DIRECTORY include/optpipe TYPE INCLUDE)
install(DIRECTORY configs DESTINATION "${CMAKE_INSTALL_DATADIR}/optpipe")
install(DIRECTORY docs/ TYPE DOC)
install(FILES share/optpipe.bash RENAME optpipe
  DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")

# The golden-file runner, for the tests of plugins.
install(FILES tests/conftest.py RENAME golden_plugin.py DESTINATION "${golden_folder}")
install(FILES tests/python/golden.py bench/command.py bench/feeds.py bench/oracle.py bench/oracle_onnx.py
  DESTINATION "${golden_folder}")

install(EXPORT optpipe NAMESPACE optpipe:: FILE optpipe-targets.cmake DESTINATION "${package_folder}")
configure_package_config_file(cmake/optpipe-config.cmake.in optpipe-config.cmake
  INSTALL_DESTINATION "${package_folder}" PATH_VARS golden_folder)
write_basic_package_version_file(optpipe-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/optpipe-config.cmake" "${PROJECT_BINARY_DIR}/optpipe-config-version.cmake"
  DESTINATION "${package_folder}")

# Paths from the file's own place, so that the prefix can be chosen when installing.
file(RELATIVE_PATH includes_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/optpipe.pc.in optpipe.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/optpipe.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "set(command \"$<TARGET_FILE:optpipe>\")
    set(page \"${PROJECT_BINARY_DIR}/optpipe.1\")
    include(\"${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake\")")
  install(FILES "${PROJECT_BINARY_DIR}/optpipe.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The optpipe maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
