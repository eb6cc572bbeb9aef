/* Starting and stopping a container with an OCI runtime.
 *
 * The guest inherits a listening socket and a locked log, and is their only holder. A container
 * runs while the lock is held and the socket has its name. The socket gets that only once the
 * runtime has succeeded: whatever an interrupted start leaves counts as stopped, and the next start
 * or stop clears it. */
#pragma once

#include "engine/engine.h"

/* In the order to try them. */
struct hutch__runtimes {
    struct hutch__path paths[2];
    size_t count;
};

int hutch__runtimes_find(const struct hutch__call *call, struct hutch__runtimes *out,
                         hutch_error **err);
int hutch__runtime_is_running(const struct hutch__call *call, const char *name, bool *running,
                              hutch_error **err);
int hutch__runtime_start(const struct hutch__call *call, const struct hutch__container *container,
                         bool owned, struct hutch__transport *out, hutch_error **err);
int hutch__runtime_connect(const struct hutch__call *call, const struct hutch__container *container,
                           unsigned flags, struct hutch__transport *out, hutch_error **err);
void hutch__runtime_last_words(const struct hutch__call *call,
                               const struct hutch__container *container, struct hutch__buf *out);
int hutch__runtime_stop(const struct hutch__call *call, const struct hutch__container *container,
                        uint64_t grace_ms, hutch_error **err);
