# What `make install` puts where.
include(CMakePackageConfigHelpers)
set(package_files "${CMAKE_INSTALL_LIBDIR}/cmake/hutch")
configure_file(cmake/hutch.pc.in hutch.pc @ONLY)
configure_file(packaging/apparmor.in apparmor @ONLY)
configure_package_config_file(cmake/hutch-config.cmake.in hutch-config.cmake
  INSTALL_DESTINATION "${package_files}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(hutch-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS hutch hutch_static hutch_shared)
install(FILES include/hutch.h TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/hutch.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/hutch-config.cmake" "${PROJECT_BINARY_DIR}/hutch-config-version.cmake"
        DESTINATION "${package_files}")
# Laid out as here, so that the manual's links hold.
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(FILES packaging/kubernetes-role.yaml DESTINATION "${CMAKE_INSTALL_DATADIR}/hutch")
# The command line has these built in. They are installed as examples for users' own files.
install(DIRECTORY agents TYPE DOC)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  install(PROGRAMS "${PROJECT_BINARY_DIR}/programs/${host_cpu}/hutch-shim"
          DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}/hutch")
  install(FILES "${PROJECT_BINARY_DIR}/apparmor" DESTINATION "${CMAKE_INSTALL_DATADIR}/hutch")
endif()

if(CMAKE_CROSSCOMPILING)
  return()
endif()
sources_in(page_sources programs/pages)
set(pages "${PROJECT_BINARY_DIR}/pages")
file(MAKE_DIRECTORY "${pages}")
add_executable(hutch-pages ${page_sources} $<TARGET_OBJECTS:cli_objects>)
target_compile_options(hutch-pages PRIVATE ${HUTCH_WARNINGS})
target_link_libraries(hutch-pages PRIVATE hutch_static)
add_custom_command(TARGET hutch-pages POST_BUILD COMMAND hutch-pages "${pages}" VERBATIM)
install(DIRECTORY "${pages}/" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" FILES_MATCHING PATTERN *.1)
install(FILES "${pages}/hutch.bash" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" RENAME hutch)
install(FILES "${pages}/_hutch" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
