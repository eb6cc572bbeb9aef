/* Keeping the sandbox's git repository in step with the user's.
 *
 * A sandbox gets none of the user's edits once both sides have written to their .git. That would
 * happen whenever the user commits what the agent had staged or committed. */
#pragma once

#include "cli/agent/session.h"

/* If the host has all of the sandbox's changes and commits, this replaces the sandbox's .git with
 * the host's, which also brings in the user's edits. Returns whether it has done so. */
bool follow_host_repository(const struct session *session);
