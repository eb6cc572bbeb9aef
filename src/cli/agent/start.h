/* Starting the agent's sandbox, or resuming the one of an earlier run. */
#pragma once

#include "cli/agent/session.h"

/* Checks that a sandbox with the session's id, if there is one, is an agent's and belongs to this
 * project. It stops that sandbox, because only a start gives it the user's latest edits. *engine is
 * then its engine, which the caller frees. */
int start_find_earlier(const struct session *session, char **engine, hutch_error **err);
/* Makes the session's sandbox from its config, and starts it. */
int start_sandbox(struct session *session, hutch_error **err);
