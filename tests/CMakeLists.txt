# The test programs and their suites. A suite is a command, the rig that it runs on, and its labels.
# docs/testing.md describes the folders and the rigs.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(here "${CMAKE_CURRENT_SOURCE_DIR}")

function(test_program name library)
  add_executable(${name} support/test.c ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE "TESTS_DIRECTORY=\"${here}\"")
  target_link_libraries(${name} ${library} PkgConfig::CMOCKA PkgConfig::LIBRARIES Threads::Threads)
endfunction()

if(HUTCH_SANITIZE MATCHES address AND NOT HUTCH_FUZZ AND NOT APPLE)
  set(sanitizer_reports "${here}/support/sanitizer_reports.sh")
  set(asan_guest "${here}/support/asan_guest.sh")
  add_executable(asan-guest ${guest} support/sanitizer_reports.c)
  target_include_directories(asan-guest PRIVATE ../include ../src)
  set_target_properties(asan-guest PROPERTIES C_VISIBILITY_PRESET default)
  target_link_options(asan-guest PRIVATE LINKER:--dynamic-linker=/.hutch/.lib/ld.so
                      LINKER:--disable-new-dtags,-rpath=/.hutch/.lib)
endif()

# Runs a command on a rig. The labels say which targets of the Makefile run it: "quick" is `make test`,
# "whole" and "whole-asan" belong to `make test-all` alone, "mac" is `make test-apple`, and any other
# is `make test-LABEL`.
function(suite name rig labels)
  add_test(NAME ${name} COMMAND "${here}/with_rig.sh" ${rig} "${PROJECT_BINARY_DIR}" ${sanitizer_reports} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 2400)
  set_property(DIRECTORY APPEND PROPERTY suite_arguments ${ARGN})
endfunction()

file(GLOB unit CONFIGURE_DEPENDS unit/*_test.c)
test_program(unit hutch_static ${unit} support/gateway.c ../src/programs/guest/process/program.c)
target_link_libraries(unit gateway_objects PkgConfig::OPENSSL)
add_test(NAME unit COMMAND unit)
set_tests_properties(unit PROPERTIES LABELS "quick;sanitize")

# The contract suite links the shared library, so that it can use nothing but the public API.
file(GLOB contract CONFIGURE_DEPENDS contract/*_test.c)
test_program(contract hutch_shared support/sandboxes.c support/background.c support/tools.c ${contract})
set(contract $<TARGET_FILE:contract>)
if(APPLE)
  suite(contract-mac mac mac ${contract})
  return()
endif()

# script_suites(RIG LABELS SCRIPT... [THROUGH COMMAND]) makes a suite of each script, with the name
# FOLDER-SCRIPT-RIG. THROUGH names a command that runs the script.
function(script_suites rig labels)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" THROUGH)
  foreach(script ${arg_UNPARSED_ARGUMENTS})
    string(REGEX REPLACE ".*/([^/]+)/([^/]+)_test\\.sh$" "\\1-\\2" name "/${script}")
    suite(${name}-${rig} ${rig} "${labels}" ${arg_THROUGH} "${here}/${script}")
  endforeach()
endfunction()

# These scripts hold on every engine that runs on this machine.
set(portable_scripts
    e2e/files/copy_test.sh
    e2e/files/overwrite_test.sh
    e2e/lifecycle/lifetime_test.sh
    e2e/processes/background_test.sh
    e2e/processes/interactive_test.sh
    e2e/servers/servers_test.sh)
set(large_scripts e2e/files/large_copy_test.sh)
file(GLOB shared_engine_scripts RELATIVE "${here}" CONFIGURE_DEPENDS engine/shared/*_test.sh)
file(GLOB review_scripts RELATIVE "${here}" CONFIGURE_DEPENDS e2e/review/*_test.sh)

set(own_network "${here}/support/own_network.sh")
suite(contract-embedded embedded "quick;sanitize" ${asan_guest} ${contract})
script_suites(embedded "quick;sanitize" ${portable_scripts} THROUGH ${asan_guest})
script_suites(embedded "quick;sanitize"
              e2e/commands/run_and_exec_test.sh
              e2e/lifecycle/docker_habits_test.sh
              e2e/lifecycle/manage_test.sh
              e2e/options/help_test.sh
              e2e/options/input_test.sh
              engine/embedded/isolation_test.sh
              engine/kubernetes/no_guest_test.sh)
script_suites(embedded "engines;sanitize"
              e2e/checkpoints/checkpoint_cli_test.sh
              e2e/checkpoints/fork_test.sh
              e2e/checkpoints/rename_test.sh
              e2e/network/secret_files_test.sh
              e2e/options/growth_test.sh
              ${review_scripts}
              engine/embedded/embedded_options_test.sh
              engine/embedded/hostile_image_test.sh
              engine/embedded/owners_test.sh
              engine/embedded/runners_test.sh
              engine/embedded/state_test.sh
              engine/embedded/volume_race_test.sh
              engine/shared/fence_test.sh
              engine/shared/image_shapes_test.sh
              engine/shared/options_test.sh
              engine/shared/privileges_test.sh
              engine/shared/volumes_test.sh
              THROUGH ${own_network})
script_suites(embedded slow
              e2e/checkpoints/checkpoint_sync_test.sh
              e2e/files/edit_race_test.sh
              e2e/images/pull_faults_test.sh
              e2e/images/registry_test.sh
              e2e/lifecycle/crash_test.sh
              e2e/network/egress_test.sh
              e2e/network/network_test.sh
              e2e/network/secrets_test.sh
              e2e/processes/language_server_test.sh
              e2e/processes/sudo_and_nested_test.sh
              e2e/servers/real_programs_test.sh
              engine/embedded/doctor_test.sh
              engine/embedded/host_image_test.sh
              engine/embedded/normal_user_test.sh
              engine/embedded/restricted_namespaces_test.sh
              system/install/install_test.sh
              system/portability/darwin_test.sh
              system/stability/promises_test.sh
              THROUGH ${own_network})
script_suites(embedded "engines;sanitize" e2e/agent/agent_guide_test.sh e2e/agent/agent_program_test.sh
              e2e/agent/agent_question_test.sh e2e/agent/agent_test.sh THROUGH ${own_network})
script_suites(embedded quick system/manual/messages_test.sh system/structure/structure_test.sh)
script_suites(embedded slow ${large_scripts} support/harness/check_test.sh)
suite(failing-hutch embedded slow "${here}/support/harness/failing_hutch.sh")

# The Debian tree is made beforehand, because the suites that use it cannot reach the package mirror.
add_test(NAME debian-tree COMMAND bash -ec ". \"$0\" && debian_tar debian.tar --variant=apt --include=tcc,libc6-dev"
         "${here}/support/debian.sh")
set_tests_properties(debian-tree PROPERTIES FIXTURES_SETUP debian)
set_tests_properties(network-network-embedded network-egress-embedded network-secrets-embedded images-registry-embedded
                     processes-sudo_and_nested-embedded
                     PROPERTIES FIXTURES_REQUIRED debian)

# On the other engines CI runs only a core of the contract suite, and `make test-all` runs all of it.
set(core command_keeps* command_env* command_user* io_stdin_arrives* tree_ends_at* tree_ends_when*
    tree_cannot* lifecycle_restart* lifecycle_death* lifecycle_ephemeral* fault_container* fault_cut*
    limit_* process_kill* idle_stop_ignores* terminal_controls* terminal_belongs* file_rights* port_is_forwarded*
    port_is_reached_on* refusal_* secret_* shell_keeps_its* slow_command_answers* review_shows* review_replace*)
set(exec_transport env HUTCH_TRANSPORT=exec)
# The core for Apple also has the groups of tests that depend most on the engine.
suite(core-apple apple sanitize ${contract} ${core} lifecycle_* ownership_* fault_* reason_* info_* checkpoint_* reset_*)
suite(contract-apple apple "whole;whole-asan" ${contract})
suite(core-apple-without-guest apple engines "${here}/support/rigs/apple.sh" without_guest ${contract} ${core})
suite(contract-apple-without-guest apple whole "${here}/support/rigs/apple.sh" without_guest ${contract})
suite(apple-double apple engines "${here}/engine/apple/double/self_test.sh")
script_suites(apple engines engine/apple/apple_test.sh engine/apple/mac_rig_test.sh ${portable_scripts})
script_suites(apple "engines;sanitize" ${shared_engine_scripts})
script_suites(apple whole ${large_scripts})
foreach(rig docker podman)
  script_suites(${rig} whole ${portable_scripts} ${large_scripts})
  script_suites(${rig} engines ${shared_engine_scripts} engine/docker/default_limit_test.sh
                engine/docker/installations_test.sh)
  suite(core-${rig} ${rig} engines ${contract} ${core})
  suite(contract-${rig} ${rig} "whole;whole-asan" ${contract})
  suite(contract-${rig}-exec-transport ${rig} "whole;whole-asan" ${exec_transport} ${contract})
endforeach()
set(kubernetes_core command_keeps* tree_ends_at* lifecycle_restart* lifecycle_death* fault_container_killed_d*
    ownership_container_of* process_kill* file_rights* port_is_forwarded* refusal_*)
suite(core-kubernetes kubernetes engines ${contract} ${kubernetes_core})
suite(contract-kubernetes kubernetes "whole;whole-asan" ${contract})
suite(cluster-core-kubernetes kubernetes engines "${here}/engine/kubernetes/cluster_test.sh"
      test_options_reach_the_pod_as_text test_what_has_no_meaning_is_refused_before_anything_is_made
      test_default_network_is_a_policy test_restricted_pod_security test_the_manuals_commands
      test_deleted_pod_fails_the_command_and_keeps_the_working_directory)
script_suites(kubernetes engines engine/kubernetes/managed_test.sh)
# On Kubernetes and Podman, CI runs only the table of image shapes, and `make test-all` the whole script.
set(shapes_core "${here}/engine/shared/image_shapes_test.sh" test_each_shape_starts_as_an_ordinary_machine
    test_an_image_without_a_shell_or_sleep_starts test_a_named_user_is_the_images test_zstd_layers_are_read)
suite(shapes-core-kubernetes kubernetes engines ${shapes_core})
suite(shapes-core-podman5 podman5 engines ${shapes_core} test_ping_and_port_80_work_for_every_user
      test_on_a_read_only_root_the_home_is_in_tmp_and_git_can_commit)
script_suites(kubernetes whole engine/shared/image_shapes_test.sh)
set_tests_properties(shared-image_shapes-podman PROPERTIES LABELS whole)
script_suites(podman5 engines engine/podman/podman_test.sh)
suite(core-podman5 podman5 engines ${contract} command_keeps* command_user* lifecycle_restart* limit_* secret_*)
script_suites(podman5 whole ${shared_engine_scripts})
suite(contract-podman5 podman5 whole ${contract})
script_suites(kubernetes whole engine/kubernetes/cluster_test.sh)
script_suites(docker engines system/manual/blocks_test.sh)
script_suites(apple engines system/manual/mac_guide_test.sh)
script_suites(docker whole system/manual/mac_guide_test.sh)
script_suites(docker cross system/cross/cross_test.sh)

# The longest suites begin first, so that none runs on alone at the end.
set_tests_properties(core-apple contract-apple contract-embedded embedded-normal_user-embedded lifecycle-crash-embedded
                     core-kubernetes cluster-core-kubernetes kubernetes-managed-kubernetes shapes-core-kubernetes core-podman
                     PROPERTIES COST 1000)

set(node "${here}/support/node/run.sh")
set(mastra_tests commands_test.js sandbox_test.js processes_test.js files_test.js agent_test.js trust_test.js workspace_tools_test.js lsp_test.js)
suite(node-package-embedded embedded node ${own_network} ${node} ${mastra_tests} guide_test.js)
suite(node-servers-embedded embedded node ${own_network} ${node} mcp_test.js serve_test.js describe_test.js memory_test.js)
suite(node-agent-apple apple node ${node} agent_test.js)
suite(node-package-apple apple whole ${node} ${mastra_tests} mcp_test.js)

add_executable(options_page system/manual/options_page.c)
target_link_libraries(options_page hutch_static)
add_test(NAME options-page-is-current
  COMMAND sh -c "\"$0\" | diff \"$1\" - || { echo 'Run: make docs'; exit 1; }"
          $<TARGET_FILE:options_page> "${PROJECT_SOURCE_DIR}/docs/options.md")
set_tests_properties(options-page-is-current PROPERTIES LABELS quick)
add_test(NAME manual-links COMMAND "${here}/system/manual/check_links.py")
set_tests_properties(manual-links PROPERTIES LABELS quick)

# Each corpus has a fuzz target of the same name. An ordinary build only replays the corpus.
add_custom_target(fuzzers)
file(GLOB corpora CONFIGURE_DEPENDS fuzz/corpus/*)
foreach(corpus ${corpora})
  get_filename_component(name "${corpus}" NAME)
  add_executable(fuzz_${name} fuzz/${name}_fuzz.c fuzz/fuzz.c $<TARGET_OBJECTS:cli_objects>)
  target_include_directories(fuzz_${name} PRIVATE .)
  if(name STREQUAL "gateway")
    target_sources(fuzz_gateway PRIVATE support/gateway.c)
    target_link_libraries(fuzz_gateway gateway_objects PkgConfig::OPENSSL)
  elseif(name STREQUAL "git_objects")
    target_sources(fuzz_git_objects PRIVATE ../src/programs/git/commits/format.c)
    target_link_libraries(fuzz_git_objects PkgConfig::LIBGIT2)
  endif()
  target_link_libraries(fuzz_${name} hutch_static)
  add_dependencies(fuzzers fuzz_${name})
  if(HUTCH_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE fuzz/replay.c)
    add_test(NAME corpus-${name} COMMAND fuzz_${name} "${corpus}")
    set_tests_properties(corpus-${name} PROPERTIES LABELS "quick;sanitize")
  endif()
endforeach()

test_program(allocations hutch_static support/sandboxes.c system/allocations/allocation_test.c)
target_link_options(allocations PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=strndup
                    LINKER:--wrap=json_loadb,--wrap=json_loads)
suite(allocations-some embedded sanitize env STRIDE=17 $<TARGET_FILE:allocations>)
suite(allocations-all embedded whole-asan $<TARGET_FILE:allocations>)

# setarch turns address randomisation off, because it breaks TSan on newer kernels.
suite(threads-embedded embedded threads setarch -R ${contract} *thread* *racing* *at_once* *another* *stall*
      *cancel* workspace_edits* workspace_forwards* port_*)
suite(threads-servers embedded threads setarch -R "${here}/e2e/servers/servers_test.sh")

test_program(soak hutch_shared system/soak/soak.c system/soak/census.c support/sandboxes.c)
suite(soak-brief embedded slow ${own_network} env SOAK_SANDBOXES=20 SOAK_COMMANDS=3000 $<TARGET_FILE:soak> soak_is_right*)

# The model links the static library, so that its faults.c can intercept these system calls.
file(GLOB model CONFIGURE_DEPENDS e2e/review/model/*.c)
test_program(model hutch_static support/sandboxes.c ${model})
foreach(call open openat mkostemp mkdir mkdirat symlinkat write pwrite ftruncate fchmod fchmodat rename renameat
             renameat2 unlink unlinkat fsync syncfs)
  target_link_options(model PRIVATE LINKER:--wrap=${call})
endforeach()
suite(review-model-embedded embedded "engines;sanitize" ${own_network} $<TARGET_FILE:model>)

# On the other engines CI runs only a core of the review tests, and `make test-all` runs all of them.
foreach(rig apple docker podman)
  suite(review-core-${rig} ${rig} engines "${here}/e2e/review/core.sh")
  suite(review-model-${rig} ${rig} whole $<TARGET_FILE:model>)
  script_suites(${rig} whole ${review_scripts})
endforeach()

# Checkpoints, resets and builds. On the engines other than the embedded one, CI runs only a core
# of these tests, and `make test-all` runs all of them.
script_suites(embedded "engines;sanitize" e2e/checkpoints/base_diff_test.sh e2e/checkpoints/reset_test.sh
              e2e/checkpoints/review_changes_test.sh e2e/checkpoints/seal_test.sh THROUGH ${own_network})
script_suites(embedded slow e2e/images/build_test.sh THROUGH ${own_network})
foreach(rig apple docker podman)
  suite(checkpoints-core-${rig} ${rig} engines "${here}/e2e/checkpoints/core.sh")
  suite(build-core-${rig} ${rig} engines "${here}/e2e/images/build_core.sh")
  script_suites(${rig} whole e2e/checkpoints/commit_test.sh e2e/checkpoints/reset_test.sh
                e2e/checkpoints/review_changes_test.sh e2e/images/build_test.sh)
endforeach()

script_suites(embedded python e2e/python/wheel_test.sh e2e/python/example_test.sh THROUGH ${own_network})
script_suites(docker python e2e/python/wheel_test.sh)

include(clients/clients.cmake)

# A test file that no suite runs would go unnoticed, and so would one of two files with the same name.
get_property(names_in_suites DIRECTORY PROPERTY suite_arguments)
list(TRANSFORM names_in_suites REPLACE ".*/" "")
file(GLOB_RECURSE test_files RELATIVE "${here}" CONFIGURE_DEPENDS *_test.c *_test.sh *_test.js)
foreach(file ${test_files})
  get_filename_component(name "${file}" NAME)
  if(DEFINED file_named_${name})
    message(SEND_ERROR "tests/${file} has the same name as tests/${file_named_${name}}. Rename one of them.")
  endif()
  set(file_named_${name} "${file}")
  if(NOT name MATCHES "\\.c$" AND NOT name IN_LIST names_in_suites)
    message(SEND_ERROR "No suite runs tests/${file}. Add it to a list in tests/CMakeLists.txt.")
  endif()
endforeach()
