/* Getting the agent's program into its sandbox.
 *
 * The program is always found through PROGRAM_BIN, in a read-only volume. That directory has either
 * symbolic links to the host's copy, which is mounted too, or a copy that hutch has installed. Both
 * are prepared in short-lived sandboxes that have neither the project nor the key. */
#pragma once

#include "cli/agent/session.h"

/* Adds the image and the program's volumes to the session's config. */
int program_provide(struct session *session, hutch_error **err);
