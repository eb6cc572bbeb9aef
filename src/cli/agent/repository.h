/* Keeping the agent's git in step with the user's. */
#pragma once

#include "cli/agent/session.h"

/* A sandbox gets none of the user's edits once both sides have written to their .git. That would
 * happen whenever the user commits what the agent had staged or committed.
 *
 * If the host has all of the sandbox's changes and commits, this replaces the .git at the top of
 * the sandbox's copy with the host's, and says how to undo that. It also brings in the user's
 * edits. Returns whether it has done so. */
bool follow_host_repository(const struct session *session);
/* Says that the sandbox lacks the user's edits, and how to send them. */
void warn_of_diverged_repository(const struct session *session);
/* Says so if the project is only a part of a repository, since the agent then gets no history. */
void note_if_part_of_repository(const struct session *session);
/* Returns the text of a git config with the user's name and address, or NULL if they have none. The
 * caller frees it. */
char *read_git_identity(void);
