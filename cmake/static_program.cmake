# Static Linux programs, built with musl whatever compiler builds the library.
find_program(HUTCH_MUSL_GCC musl-gcc)
if(HUTCH_MUSL_GCC)
  set(default_guest_cc "${HUTCH_MUSL_GCC}")
endif()
set(HUTCH_GUEST_CC "${default_guest_cc}" CACHE STRING "The command that compiles static Linux programs")
if(NOT HUTCH_GUEST_CC)
  unset(HUTCH_GUEST_CC CACHE)
  message(FATAL_ERROR "musl-gcc was not found; `make deps` installs it")
endif()
separate_arguments(guest_cc UNIX_COMMAND "${HUTCH_GUEST_CC}")

function(hutch_static_program output)
  file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/base/*.h"
       "${PROJECT_SOURCE_DIR}/src/wire/*.h" "${PROJECT_SOURCE_DIR}/src/guest/*.h")
  get_filename_component(directory "${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${directory}")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND ${guest_cc} -std=c11 -D_GNU_SOURCE -Os -static -s -ffunction-sections -fdata-sections
            -fno-asynchronous-unwind-tables -Wl,--gc-sections ${HUTCH_WARNINGS}
            "-I${PROJECT_SOURCE_DIR}/src" -o "${output}" ${ARGN}
    DEPENDS ${ARGN} ${headers}
    VERBATIM)
endfunction()

# Builds programs/NAME, and appends to the list `embedded` a C file that holds it as SYMBOL.
function(hutch_embedded_program name symbol)
  set(program "${PROJECT_BINARY_DIR}/programs/${name}")
  hutch_static_program("${program}" ${ARGN})
  add_custom_command(
    OUTPUT "${program}.c"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${program}" "-DOUTPUT=${program}.c" "-DSYMBOL=${symbol}"
            -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    DEPENDS "${program}" "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    VERBATIM)
  set(embedded ${embedded} "${program}.c" PARENT_SCOPE)
endfunction()
