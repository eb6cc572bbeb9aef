# hutch-git, which the library carries. libgit2 is linked into it alone, so it never enters a program
# that uses the library.
pkg_check_modules(LIBGIT2 REQUIRED IMPORTED_TARGET libgit2>=1.5)

sources_in(git programs/git)
if(APPLE)
  list(FILTER git EXCLUDE REGEX "/offline\\.c$")
endif()
foreach(name base/buf base/error base/fd base/text wire/fields)
  list(APPEND git src/${name}.c)
endforeach()
add_library(git_objects OBJECT ${git})
target_include_directories(git_objects PUBLIC include src)
target_include_directories(git_objects SYSTEM PRIVATE ${LIBGIT2_INCLUDE_DIRS} ${LIBRARIES_INCLUDE_DIRS})
target_compile_options(git_objects PRIVATE ${HUTCH_WARNINGS})

# This one gets the system's fixes to libgit2 without a new build.
hutch_embedded_host_program(git dynamic git_objects PkgConfig::LIBGIT2 PkgConfig::LIBRARIES)

if(APPLE)
  # Apple's linker has no --wrap, so the network code stays. Homebrew has a static build of each library
  # that it needs, and the others are part of macOS.
  set(static_for_git)
  foreach(name ${LIBGIT2_STATIC_LIBRARIES} crypto jansson)
    static_libraries(library_file ${name})
    string(REGEX REPLACE "^-l:.*" "-l${name}" library_file "${library_file}")
    list(APPEND static_for_git ${library_file})
  endforeach()
  list(JOIN LIBGIT2_STATIC_LDFLAGS_OTHER " " other_flags)
  string(REGEX MATCHALL "-framework [A-Za-z]+" frameworks "${other_flags}")
  hutch_embedded_host_program(git standalone git_objects ${static_for_git} ${frameworks})
else()
  # This one leaves out libgit2's network code, by the names that offline.c lists.
  set(offline src/programs/git/offline.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${offline})
  file(STRINGS ${offline} wrapped REGEX "^WRAPPED")
  list(TRANSFORM wrapped REPLACE "WRAPPED.([^,]+),.*" "LINKER:--wrap=\\1")
  set(names ${LIBGIT2_STATIC_LIBRARIES})
  list(FILTER names INCLUDE REGEX "^(git2|z|pcre.*|http_parser|llhttp|mbedcrypto|crypto)$")
  static_libraries(static_for_git ${names} jansson)
  hutch_embedded_host_program(git standalone git_objects ${static_for_git} ${CMAKE_DL_LIBS})
  target_link_options(git_standalone PRIVATE ${wrapped} LINKER:--gc-sections)
endif()
