# hutch-gateway, which the library carries. It is built for the host, whose resolver it uses. OpenSSL
# and llhttp are linked into it alone, so they never enter a program that uses the library.
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3.0)

# Debian 12 and Ubuntu ship llhttp as source, and other systems as a library.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp>=8.1)
if(LLHTTP_FOUND)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE PkgConfig::LLHTTP)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp /usr/share/include)
  if(NOT LLHTTP_SOURCES OR NOT LLHTTP_HEADERS)
    message(FATAL_ERROR "The gateway needs llhttp 8.1 or later. `make deps` installs it")
  endif()
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c ${LLHTTP_SOURCES}/llhttp.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
endif()

# The tests link these objects with the library, so they hold nothing that the library has.
sources_in(gateway programs/gateway)
list(FILTER gateway EXCLUDE REGEX "/main\\.c$")
add_library(gateway_objects OBJECT ${gateway})
target_include_directories(gateway_objects PUBLIC include src ${LIBRARIES_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIRS})
target_compile_options(gateway_objects PRIVATE ${HUTCH_WARNINGS})
target_link_libraries(gateway_objects PUBLIC llhttp)

sources_in(shared_with_library link)
foreach(name base/buf base/cancel base/clock base/error base/fd base/file base/json/base64 base/json/json base/net/address
        base/net/host base/path base/poll base/process/child base/process/thread base/process/words base/sized
        base/text egress/address_policy wire/fields wire/frame wire/requests)
  list(APPEND shared_with_library src/${name}.c)
endforeach()
add_library(gateway_rest OBJECT src/programs/gateway/main.c ${shared_with_library})
target_link_libraries(gateway_rest PRIVATE gateway_objects)
target_compile_options(gateway_rest PRIVATE ${HUTCH_WARNINGS})

# This one gets the system's fixes to OpenSSL without a new build.
hutch_embedded_host_program(gateway dynamic gateway_objects gateway_rest PkgConfig::OPENSSL PkgConfig::LIBRARIES)
static_libraries(static_for_gateway ssl crypto jansson)
hutch_embedded_host_program(gateway standalone gateway_objects gateway_rest ${static_for_gateway} ${CMAKE_DL_LIBS})
