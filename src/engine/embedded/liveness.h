/* Finding out whether a container is running, and connecting to its guest. Neither depends on which
 * runtime started the container.
 *
 * The guest inherits a listening socket and a locked log file, and is their only holder, so the
 * lock is released when it exits. A container counts as running while the lock is held and the
 * socket is named HUTCH_LINK_SOCKET. The socket gets that name only once the start has succeeded,
 * so an interrupted start counts as stopped, and the next start or stop clears what it left. */
#pragma once

#include "engine/engine.h"

/* These files are in the container's directory. The socket is named HUTCH_PENDING_LINK_SOCKET until
 * the start has succeeded. */
#define HUTCH_LINK_SOCKET "link.sock"
#define HUTCH_PENDING_LINK_SOCKET "link.new"
#define HUTCH_LOG_FILE "log"

int hutch__liveness_check(const struct hutch__call *call, const char *name, bool *running,
                          hutch_error **err);
/* Whether a process is known to hold the lock on the log `file` of the container `name`. */
bool hutch__liveness_log_is_locked(const struct hutch__call *call, const char *name,
                                   const char *file);
/* Gives a new connection to the guest, or HUTCH_ELINK_LOST if the container has stopped. */
int hutch__liveness_connect(const struct hutch__call *call, const char *name, int *out,
                            hutch_error **err);
