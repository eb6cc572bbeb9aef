# The real coding agents, which `make test-clients` installs beforehand.
foreach(agent claude codex codex-scripts gemini)
  suite(clients-${agent} embedded clients ${own_network}
        node --test-reporter=spec "${CMAKE_CURRENT_LIST_DIR}/clients_test.js" ${agent})
endforeach()

# The same agents in a sandbox, through `hutch agent`.
set(with_machine "${CMAKE_CURRENT_LIST_DIR}/agent_verb/with_machine.sh" node --test-reporter=spec --test-force-exit)
set(unattended ${with_machine} "${CMAKE_CURRENT_LIST_DIR}/agent_verb/unattended_test.js")
set(full_screen ${with_machine} "${CMAKE_CURRENT_LIST_DIR}/agent_verb/full_screen_test.js")
foreach(agent claude codex gemini)
  suite(clients-unattended-${agent}-embedded embedded clients ${own_network} ${unattended} ${agent})
  suite(clients-full_screen-${agent}-embedded embedded clients ${own_network} ${full_screen} ${agent})
endforeach()
suite(clients-unattended-claude-apple apple clients ${unattended} claude)
set_tests_properties(clients-unattended-claude-apple PROPERTIES COST 1000)
suite(clients-unattended-others-apple apple whole ${unattended} codex gemini)
suite(clients-full_screen-claude-apple apple whole ${full_screen} claude)
foreach(rig docker podman)
  suite(clients-unattended-claude-${rig} ${rig} whole ${unattended} claude)
endforeach()
