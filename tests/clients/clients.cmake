# The real coding agents, which `make test-clients` installs beforehand.
foreach(agent claude codex codex-scripts gemini)
  suite(clients-${agent} embedded clients ${own_network}
        node --test-reporter=spec "${CMAKE_CURRENT_LIST_DIR}/clients_test.js" ${agent})
endforeach()
