function(example name expected_output)
  add_executable(${name} ${name}.c)
  target_compile_options(${name} PRIVATE ${HUTCH_WARNINGS})
  target_link_libraries(${name} hutch_shared)
  add_test(NAME example-${name} COMMAND "${PROJECT_SOURCE_DIR}/tests/with_rig.sh" embedded
           "${PROJECT_BINARY_DIR}" $<TARGET_FILE:${name}>)
  set_tests_properties(example-${name} PROPERTIES LABELS quick
                       PASS_REGULAR_EXPRESSION "^${expected_output}\n$")
endfunction()

example(run_command "42 from /workspace")
example(stream_and_reconnect "working\nended by SIGKILL\nleft by me")
example(dev_server "hello\nthe server exited with 143")
example(agent_tools ".288 bytes left out. To see them, [^\n]*\n100\n.Exit code 3.")
