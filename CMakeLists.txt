cmake_minimum_required(VERSION 3.18)
file(STRINGS include/hutch.h version_line REGEX "define HUTCH_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(hutch VERSION ${version} LANGUAGES C)

option(HUTCH_WERROR "Treat warnings as errors" OFF)
set(HUTCH_SANITIZE "" CACHE STRING "What to give to -fsanitize=")
option(HUTCH_FUZZ "Build the fuzz targets with libFuzzer" OFF)
option(HUTCH_DEVELOPER "Build the tests, examples and benchmark" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE)

set(HUTCH_WARNINGS -Wall -Wextra -Wconversion -Wshadow)
if(HUTCH_WERROR)
  list(APPEND HUTCH_WARNINGS -Werror)
endif()
if(HUTCH_FUZZ)
  set(HUTCH_SANITIZE address,undefined,fuzzer-no-link)
endif()
if(HUTCH_SANITIZE)
  add_compile_options(-fsanitize=${HUTCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HUTCH_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/static_program.cmake)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET jansson>=2.14 libmd)

# Sets `result` to the C files in the given folders of src/, and in their subfolders.
function(sources_in result)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Sets `result` to the static libraries of those names. One that is missing fails only the link.
function(static_libraries result)
  foreach(name ${ARGN})
    find_library(HUTCH_STATIC_${name} lib${name}.a HINTS ${LIBRARIES_LIBRARY_DIRS} ${OPENSSL_LIBRARY_DIRS}
                 ${LIBGIT2_STATIC_LIBRARY_DIRS})
    if(HUTCH_STATIC_${name})
      list(APPEND found ${HUTCH_STATIC_${name}})
    else()
      list(APPEND found -l:lib${name}.a)
    endif()
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

sources_in(both_sides wire archive)
sources_in(library base state link config review overlay transport engine checkpoint egress sandbox ops workspace)
sources_in(cli cli server)
list(FILTER cli EXCLUDE REGEX "/cli/main\\.c$")
include(cmake/agents.cmake)
list(APPEND cli "${built_in_agents}")

sources_in(guest programs/guest programs/fence wire archive base/ignore)
foreach(name base/buf base/fd base/net/address)
  list(APPEND guest "${PROJECT_SOURCE_DIR}/src/${name}.c")
endforeach()
hutch_embedded_guests(${guest})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  include(cmake/shim.cmake)
else()
  list(FILTER library EXCLUDE REGEX "/src/(engine/embedded|overlay)/")
endif()

include(cmake/host_program.cmake)
include(cmake/gateway.cmake)
include(cmake/git.cmake)

add_library(hutch_objects OBJECT ${library} ${both_sides} ${embedded})
target_include_directories(hutch_objects PUBLIC include src)
target_compile_options(hutch_objects PRIVATE ${HUTCH_WARNINGS})
# The library runs on its host's threads, whose stacks may be small. Sanitizers pad every frame.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT HUTCH_SANITIZE)
  target_compile_options(hutch_objects PRIVATE -Wframe-larger-than=16384)
endif()
target_link_libraries(hutch_objects PUBLIC PkgConfig::LIBRARIES Threads::Threads)
target_compile_definitions(hutch_objects PRIVATE
  "HUTCH_INSTALLED_SHIM=\"${CMAKE_INSTALL_FULL_LIBEXECDIR}/hutch/hutch-shim\"")

add_library(hutch_static STATIC $<TARGET_OBJECTS:embedded_gateway_dynamic> $<TARGET_OBJECTS:embedded_git_dynamic>)
target_link_libraries(hutch_static PUBLIC hutch_objects)
add_library(hutch_shared SHARED $<TARGET_OBJECTS:embedded_gateway_dynamic> $<TARGET_OBJECTS:embedded_git_dynamic>)
target_link_libraries(hutch_shared PRIVATE hutch_objects)
target_include_directories(hutch_shared PUBLIC include)
set_target_properties(hutch_static hutch_shared PROPERTIES OUTPUT_NAME hutch)
set_target_properties(hutch_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
# On macOS a program finds the library by this name. With CMake's default, @rpath, one that is linked
# with pkg-config's flags would not start.
set_target_properties(hutch_shared PROPERTIES INSTALL_NAME_DIR "${CMAKE_INSTALL_FULL_LIBDIR}")

add_library(cli_objects OBJECT ${cli})
target_compile_options(cli_objects PRIVATE ${HUTCH_WARNINGS})
target_link_libraries(cli_objects PRIVATE hutch_objects)
add_executable(hutch src/cli/main.c $<TARGET_OBJECTS:cli_objects>)
target_compile_options(hutch PRIVATE ${HUTCH_WARNINGS})
target_link_libraries(hutch PRIVATE hutch_static)

# For the npm package: it needs only the system's C library.
add_executable(hutch-standalone EXCLUDE_FROM_ALL src/cli/main.c $<TARGET_OBJECTS:cli_objects>
               $<TARGET_OBJECTS:hutch_objects> $<TARGET_OBJECTS:embedded_gateway_standalone>
               $<TARGET_OBJECTS:embedded_git_standalone>)
target_include_directories(hutch-standalone PRIVATE include src ${LIBRARIES_INCLUDE_DIRS})
static_libraries(static_for_hutch jansson md)
target_link_libraries(hutch-standalone PRIVATE ${static_for_hutch} Threads::Threads)

include(cmake/install.cmake)

if(HUTCH_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  if(NOT APPLE)
    add_subdirectory(examples)
    add_subdirectory(bench)
  endif()
endif()
