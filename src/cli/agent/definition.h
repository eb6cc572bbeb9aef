/* An agent's definition: the JSON file that says how `hutch agent` runs it. docs/agents.md
 * describes the format.
 *
 * A definition names variables of the user's and the host that gets their values. So it is read
 * only from hutch itself or from the user's configuration directory, and never from a project. */
#pragma once

#include "base/json/json.h"

/* The members point into `document`. One that the file lacks is NULL. */
struct agent {
    json_t *document;
    const char *name;
    const char *title;
    const char *program;
    const char *key_hint;
    const char *url;
    const char *url_variable;
    const char *package_file;
    const char *image;
    const char *install;
    const char *resume_hint;
    json_t *install_variables;
    json_t *arguments;
    json_t *keys;
    json_t *hosts;
    json_t *env;
    json_t *passed_variables;
    json_t *settings;
    json_t *files;
    json_t *companions;
    bool reaches_registries;
};

int agent_load(const char *name, struct agent *out, hutch_error **err);
void agent_clear(struct agent *agent);

/* The build makes this table from the folder agents/. Its last row has a NULL name. */
struct built_in_agent {
    const char *name;
    const char *text;
};
extern const struct built_in_agent built_in_agents[];
