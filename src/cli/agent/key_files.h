/* The sandbox gets a copy of the whole project, and people keep their keys there, in .env or
 * .envrc. Hiding such a file would not be safe, since git's history or a later start could still
 * show it. */
#pragma once

#include "cli/agent/session.h"

/* Fails if one of the usual files holds a key of the agent's, in the project or in another
 * directory that the session's config mounts, or if a mounted file does. */
int refuse_key_in_project(const struct session *session, hutch_error **err);
