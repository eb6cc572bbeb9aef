/* The sandbox gets a copy of the whole project, and people keep their keys there, in .env or
 * .envrc. So a file of that kind that holds the agent's key is covered with a copy that lacks the
 * key. A review volume does not copy what lies under another mount, and never applies it. */
#pragma once

#include "cli/agent/session.h"

/* Adds a read-only volume to the session's config for each such file. */
int key_files_cover(struct session *session, hutch_error **err);
