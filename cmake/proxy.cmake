# hutch-proxy, which the library carries. It is built for the host, whose resolver it uses, and needs
# only the C library.
sources_in(proxy programs/proxy link)
foreach(name base/buf base/cancel base/process/child base/clock base/error base/fd base/path base/sized base/text
        wire/fields wire/frame wire/requests)
  list(APPEND proxy src/${name}.c)
endforeach()
add_executable(hutch-proxy ${proxy})
target_include_directories(hutch-proxy PRIVATE include src)
target_compile_options(hutch-proxy PRIVATE ${HUTCH_WARNINGS} -Os)
target_link_libraries(hutch-proxy PRIVATE Threads::Threads $<$<PLATFORM_ID:Darwin>:iconv>)
if(HUTCH_SANITIZE)
  # With its runtime inside, it would be too large to embed.
  target_compile_options(hutch-proxy PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=all>)
  target_link_options(hutch-proxy PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=all>)
endif()
if(NOT APPLE)
  target_link_options(hutch-proxy PRIVATE -s)
endif()
set_target_properties(hutch-proxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY programs)
add_custom_command(
  OUTPUT programs/proxy.c
  COMMAND "${CMAKE_COMMAND}" "-DINPUT=$<TARGET_FILE:hutch-proxy>" -DOUTPUT=programs/proxy.c
          -DSYMBOL=hutch__program_proxy -DCPU=${host_cpu} -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS hutch-proxy cmake/embed.cmake
  VERBATIM)
list(APPEND embedded "${PROJECT_BINARY_DIR}/programs/proxy.c")
