# Static Linux programs, built with musl whatever compiler builds the library.
#
# HUTCH_GUEST_CPUS lists the CPUs to carry a guest for, the host's first. musl-gcc builds for a Linux
# machine's own CPU, and zig for any.
string(REPLACE arm64 aarch64 host_cpu "${CMAKE_SYSTEM_PROCESSOR}")
set(default_cpus ${host_cpu})
if(APPLE)
  list(APPEND default_cpus aarch64 x86_64)
  list(REMOVE_DUPLICATES default_cpus)
endif()
set(HUTCH_GUEST_CPUS "${default_cpus}" CACHE STRING "The CPUs to carry a guest for")

function(hutch_static_compiler cpu result)
  if(CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux" AND cpu STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
    find_program(HUTCH_MUSL_GCC musl-gcc)
    set(compiler "${HUTCH_MUSL_GCC}")
  else()
    find_program(HUTCH_ZIG zig)
    set(compiler "${HUTCH_ZIG}" cc -target ${cpu}-linux-musl)
  endif()
  if(compiler MATCHES "NOTFOUND")
    message(FATAL_ERROR "The guest for ${cpu} needs musl-gcc, or zig on a Mac or for another CPU. `make deps` installs the usual one")
  endif()
  set(${result} ${compiler} PARENT_SCOPE)
endfunction()

# Builds programs/CPU/NAME, and appends to the list `embedded` a C file that holds it as SYMBOL.
function(hutch_embedded_program name cpu symbol)
  set(program "${PROJECT_BINARY_DIR}/programs/${cpu}/${name}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/programs/${cpu}")
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.h src/base/*.h src/wire/*.h src/archive/*.h
       src/overlay/*.h src/programs/fence/*.h src/programs/guest/*.h src/programs/shim/*.h)
  hutch_static_compiler(${cpu} compiler)
  set(sources ${ARGN})
  # The tests have their own handlers for UBSan, and -nodefaultlibs keeps the compiler's out.
  if(HUTCH_SANITIZE MATCHES undefined AND NOT HUTCH_FUZZ AND compiler MATCHES "musl-gcc$")
    list(APPEND sources "${PROJECT_SOURCE_DIR}/tests/support/sanitizer_reports.c")
    set(sanitizer -fsanitize=undefined -fno-sanitize-recover=all -nodefaultlibs -lc -lgcc -lc)
  endif()
  add_custom_command(
    OUTPUT "${program}.c"
    BYPRODUCTS "${program}"
    COMMAND ${compiler} -std=c11 -D_GNU_SOURCE -Os -static -s -ffunction-sections -fdata-sections
            -fno-asynchronous-unwind-tables -Wl,--gc-sections ${HUTCH_WARNINGS}
            "-I${PROJECT_SOURCE_DIR}/include" "-I${PROJECT_SOURCE_DIR}/src"
            -o "${program}" ${sources} ${sanitizer}
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${program}" "-DOUTPUT=${program}.c" "-DSYMBOL=${symbol}"
            "-DCPU=${cpu}" -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    DEPENDS ${sources} ${headers} "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    VERBATIM)
  set(embedded ${embedded} "${program}.c" PARENT_SCOPE)
endfunction()

function(hutch_embedded_guests)
  foreach(cpu ${HUTCH_GUEST_CPUS})
    hutch_embedded_program(guest ${cpu} hutch__guest_${cpu} ${ARGN})
    string(APPEND declarations "extern const struct hutch__program hutch__guest_${cpu};\n")
    string(APPEND entries "&hutch__guest_${cpu}, ")
  endforeach()
  file(CONFIGURE OUTPUT programs/guests.c CONTENT
    "#include \"state/programs.h\"\n${declarations}const struct hutch__program *const hutch__guests[] = {${entries}0};\n")
  set(embedded ${embedded} "${PROJECT_BINARY_DIR}/programs/guests.c" PARENT_SCOPE)
endfunction()
