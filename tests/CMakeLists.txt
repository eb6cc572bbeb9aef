pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(here "${CMAKE_CURRENT_SOURCE_DIR}")

function(test_program name library)
  add_executable(${name} support/test.c ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE "TESTS_DIRECTORY=\"${here}\"")
  target_link_libraries(${name} ${library} PkgConfig::CMOCKA PkgConfig::LIBRARIES Threads::Threads)
endfunction()

# Runs a command on a rig. `make test` leaves out the label "slow".
function(suite name rig labels)
  add_test(NAME ${name} COMMAND "${here}/with_rig.sh" ${rig} "${PROJECT_BINARY_DIR}" ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 900)
endfunction()

file(GLOB unit CONFIGURE_DEPENDS unit/*_test.c)
test_program(unit hutch_static ${unit})
add_test(NAME unit COMMAND unit)
set_tests_properties(unit PROPERTIES LABELS sanitize)

# Against the shared library, so that it can use nothing but the public API.
file(GLOB contract CONFIGURE_DEPENDS contract/*_test.c)
test_program(contract hutch_shared support/sandboxes.c ${contract})
suite(contract-embedded embedded sanitize $<TARGET_FILE:contract>)

file(GLOB scripts CONFIGURE_DEPENDS cli/*_test.sh)
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  string(REPLACE _test "" name ${name})
  suite(cli-${name} embedded sanitize "${script}")
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS slow/*_test.sh)
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  string(REPLACE _test "" name ${name})
  suite(slow-${name} embedded slow "${script}")
endforeach()

add_executable(options_page options_page.c)
target_link_libraries(options_page hutch_static)
add_test(NAME options-page-is-current
  COMMAND sh -c "\"$0\" | diff \"$1\" - || { echo 'Run: make docs'; exit 1; }"
          $<TARGET_FILE:options_page> "${PROJECT_SOURCE_DIR}/docs/options.md")
