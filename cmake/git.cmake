# hutch-git, which the library carries. libgit2 is linked into it alone, so it never enters a program
# that uses the library.
pkg_check_modules(LIBGIT2 REQUIRED IMPORTED_TARGET libgit2>=1.5)

sources_in(git programs/git)
foreach(name base/buf base/error base/fd base/text wire/fields)
  list(APPEND git src/${name}.c)
endforeach()
add_library(git_objects OBJECT ${git})
target_include_directories(git_objects PUBLIC include src)
target_include_directories(git_objects SYSTEM PRIVATE ${LIBGIT2_INCLUDE_DIRS} ${LIBRARIES_INCLUDE_DIRS})
target_compile_options(git_objects PRIVATE ${HUTCH_WARNINGS})

# This one gets the system's fixes to libgit2 without a new build.
hutch_embedded_host_program(git dynamic git_objects PkgConfig::LIBGIT2 PkgConfig::LIBRARIES)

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
