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

# Builds programs/VARIANT/hutch-gateway, and programs/VARIANT/gateway.c, which holds it. The further
# arguments are jansson and OpenSSL.
function(hutch_embedded_gateway variant)
  set(target gateway_${variant})
  add_executable(${target} EXCLUDE_FROM_ALL)
  target_link_libraries(${target} PRIVATE gateway_objects gateway_rest ${ARGN} Threads::Threads)
  if(NOT APPLE AND NOT HUTCH_SANITIZE)
    target_link_options(${target} PRIVATE -s)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME hutch-gateway
                        RUNTIME_OUTPUT_DIRECTORY programs/${variant})
  add_custom_command(
    OUTPUT programs/${variant}/gateway.c
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=$<TARGET_FILE:${target}>" -DOUTPUT=programs/${variant}/gateway.c
            -DSYMBOL=hutch__program_gateway -DCPU=${host_cpu} -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    DEPENDS ${target} cmake/embed.cmake
    VERBATIM)
  add_library(embedded_gateway_${variant} OBJECT EXCLUDE_FROM_ALL
              "${PROJECT_BINARY_DIR}/programs/${variant}/gateway.c")
  target_include_directories(embedded_gateway_${variant} PRIVATE include src)
endfunction()

# This one gets the system's fixes to OpenSSL without a new build.
hutch_embedded_gateway(dynamic PkgConfig::OPENSSL PkgConfig::LIBRARIES)
static_libraries(static_for_gateway ssl crypto jansson)
hutch_embedded_gateway(standalone ${static_for_gateway} ${CMAKE_DL_LIBS})
