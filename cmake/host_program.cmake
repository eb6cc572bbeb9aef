# Programs that run on the host, and that the library carries. Each has two variants: "dynamic" uses
# the system's libraries, and "standalone" needs only its C library.

# Builds programs/VARIANT/hutch-NAME, and programs/VARIANT/NAME.c, which holds it. The further
# arguments are what it is linked from.
function(hutch_embedded_host_program name variant)
  set(target ${name}_${variant})
  add_executable(${target} EXCLUDE_FROM_ALL)
  target_link_libraries(${target} PRIVATE ${ARGN} Threads::Threads)
  if(NOT APPLE AND NOT HUTCH_SANITIZE)
    target_link_options(${target} PRIVATE -s)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME hutch-${name}
                        RUNTIME_OUTPUT_DIRECTORY programs/${variant})
  add_custom_command(
    OUTPUT programs/${variant}/${name}.c
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=$<TARGET_FILE:${target}>" -DOUTPUT=programs/${variant}/${name}.c
            -DSYMBOL=hutch__program_${name} -DCPU=${host_cpu} -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    DEPENDS ${target} cmake/embed.cmake
    VERBATIM)
  add_library(embedded_${name}_${variant} OBJECT EXCLUDE_FROM_ALL
              "${PROJECT_BINARY_DIR}/programs/${variant}/${name}.c")
  target_include_directories(embedded_${name}_${variant} PRIVATE include src)
endfunction()
