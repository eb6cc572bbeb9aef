# Puts the files of agents/ into the command line, so that it needs no installed data. This sets
# `built_in_agents` to the C file that holds them.
file(GLOB agent_files CONFIGURE_DEPENDS agents/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${agent_files})
set(rows "")
foreach(file ${agent_files})
  get_filename_component(name "${file}" NAME_WE)
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND rows "    { \"${name}\", \"${bytes}\" },\n")
endforeach()
set(built_in_agents "${PROJECT_BINARY_DIR}/built_in_agents.c")
file(CONFIGURE OUTPUT "${built_in_agents}" @ONLY CONTENT "#include \"cli/agent/definition.h\"
const struct built_in_agent built_in_agents[] = {
@rows@    { NULL, NULL },
};
")
