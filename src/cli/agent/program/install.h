/* Installing an agent once, for every project that uses the same image.
 *
 * Each version is a subdirectory of one volume, and the symbolic link `current` names the one in
 * use. It moves only after a new version has been seen to run, so a failed or killed install leaves
 * the earlier version as it was. The host never reads or runs what is installed. */
#pragma once

#include "cli/agent/session.h"

/* Adds the volume to the session's config. It first installs the agent if it is missing, or if the
 * user has given --update. */
int install_use(struct session *session, hutch_error **err);
