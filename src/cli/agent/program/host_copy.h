/* Running the copy of an agent that the user has installed on the host.
 *
 * The program and its companions, such as Node.js, are looked up on PATH. Only their own files are
 * mounted, and not the directories around them, which may be private. Whether they run in an image
 * is tried once for each version, and the answer is kept. */
#pragma once

#include "cli/agent/session.h"

/* If the host has a copy that runs in the image of the session's config, this adds its volumes to
 * that config and sets *is_used. */
int host_copy_use(struct session *session, bool *is_used, hutch_error **err);
