/* The options of an agent's sandbox. The user's options override the agent's, except that their
 * allowed hosts and their secrets are added to the agent's. */
#pragma once

#include "cli/agent/session.h"

/* Makes the session's config, with all but the image and the agent's program. `engine` is that of
 * the sandbox if it exists, and otherwise NULL. */
int options_make(struct session *session, const char *engine, hutch_error **err);
