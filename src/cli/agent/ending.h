/* What the user is told and asked once the agent has exited and its sandbox has stopped. */
#pragma once

#include "cli/agent/session.h"

/* Shows what has changed and which hosts were refused. On a terminal it then asks what to do with
 * the changes, and otherwise it keeps them. */
int ending_show(const struct session *session, hutch_error **err);
/* Prints the agent's result with the same facts, as one JSON object. */
int ending_print_json(const struct session *session, const hutch_result *result, hutch_error **err);
