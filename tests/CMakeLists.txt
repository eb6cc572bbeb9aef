pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(here "${CMAKE_CURRENT_SOURCE_DIR}")

function(test_program name library)
  add_executable(${name} support/test.c ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE "TESTS_DIRECTORY=\"${here}\"")
  target_link_libraries(${name} ${library} PkgConfig::CMOCKA PkgConfig::LIBRARIES Threads::Threads)
endfunction()

# Runs a command on a rig. The labels say which targets of the Makefile run it.
function(suite name rig labels)
  add_test(NAME ${name} COMMAND "${here}/with_rig.sh" ${rig} "${PROJECT_BINARY_DIR}" ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 900)
endfunction()

file(GLOB unit CONFIGURE_DEPENDS unit/*_test.c)
test_program(unit hutch_static ${unit})
add_test(NAME unit COMMAND unit)
set_tests_properties(unit PROPERTIES LABELS "quick;sanitize")

# Against the shared library, so that it can use nothing but the public API.
file(GLOB contract CONFIGURE_DEPENDS contract/*_test.c)
test_program(contract hutch_shared support/sandboxes.c support/background.c ${contract})
set(contract $<TARGET_FILE:contract>)
if(APPLE)
  suite(contract-mac mac mac ${contract})
  return()
endif()

# Further arguments are a command that runs each script.
function(script_suites directory rig labels)
  file(GLOB scripts CONFIGURE_DEPENDS ${directory}/*_test.sh)
  foreach(script ${scripts})
    get_filename_component(name "${script}" NAME_WE)
    string(REPLACE _test "" name ${name})
    suite(${directory}-${name}-${rig} ${rig} "${labels}" ${ARGN} "${script}")
  endforeach()
endfunction()

suite(contract-embedded embedded "quick;sanitize" ${contract})
script_suites(cli embedded "quick;sanitize")
script_suites(features embedded "quick;sanitize")
set(own_network "${here}/support/own_network.sh")
script_suites(embedded embedded "engines;sanitize" ${own_network})
suite(engines-options-embedded embedded "engines;sanitize" ${own_network} "${here}/engines/options_test.sh")
script_suites(slow embedded slow ${own_network})
# Made apart, since the suites that use it have no way to the package mirror.
add_test(NAME debian-tree COMMAND bash -ec ". \"$0\" && debian_tar debian.tar --variant=apt --include=tcc,libc6-dev"
         "${here}/support/debian.sh")
set_tests_properties(debian-tree PROPERTIES FIXTURES_SETUP debian)
set_tests_properties(slow-network-embedded slow-registry-embedded PROPERTIES FIXTURES_REQUIRED debian)
script_suites(large embedded slow)

# The named subsets that CI runs where the whole suite is left to `make test-all`.
set(core command_keeps* command_env* command_user* io_stdin_arrives* tree_ends_at* tree_ends_when*
    tree_cannot* lifecycle_restart* lifecycle_death* lifecycle_ephemeral* fault_container* limit_*
    process_kill* terminal_controls* file_rights* port_is_forwarded*)
set(plain env HUTCH_TRANSPORT=exec)
suite(contract-apple apple "whole;sanitize" ${contract})
suite(core-apple-without-guest apple engines "${here}/rigs/apple.sh" without_guest ${contract} ${core})
suite(contract-apple-without-guest apple whole "${here}/rigs/apple.sh" without_guest ${contract})
suite(apple-double apple engines "${here}/apple_double/self_test.sh")
script_suites(apple apple engines)
script_suites(engines apple "engines;sanitize")
script_suites(features apple engines)
script_suites(large apple whole)
foreach(rig docker podman)
  script_suites(features ${rig} whole)
  script_suites(large ${rig} whole)
  script_suites(engines ${rig} engines)
  suite(core-${rig} ${rig} engines ${contract} ${core})
  suite(contract-${rig} ${rig} "whole;whole-asan" ${contract})
  suite(contract-${rig}-plain ${rig} "whole;whole-asan" ${plain} ${contract})
endforeach()
script_suites(cross docker cross)

set(node "${here}/node/run.sh")
set(package commands_test.js lifecycle_test.js processes_test.js files_test.js agent_test.js)
suite(node-package-embedded embedded node ${own_network} ${node} ${package})
suite(node-servers-embedded embedded node ${own_network} ${node} mcp_test.js serve_test.js)
suite(node-agent-apple apple node ${node} agent_test.js)
suite(node-package-apple apple whole ${node} ${package} mcp_test.js)

add_executable(options_page options_page.c)
target_link_libraries(options_page hutch_static)
add_test(NAME options-page-is-current
  COMMAND sh -c "\"$0\" | diff \"$1\" - || { echo 'Run: make docs'; exit 1; }"
          $<TARGET_FILE:options_page> "${PROJECT_SOURCE_DIR}/docs/options.md")
set_tests_properties(options-page-is-current PROPERTIES LABELS quick)
