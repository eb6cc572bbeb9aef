/* A container's OCI runtime: finding it, running it, and stopping what it started.
 *
 * The guest inherits a listening socket and a locked log, and is their only holder. A container
 * runs while the lock is held and the socket has its name. The socket gets that only once the
 * runtime has succeeded: whatever an interrupted start leaves counts as stopped, and the next start
 * or stop clears it. */
#pragma once

#include "engine/embedded/liveness.h"
#include "engine/embedded/shim.h"

/* Says which runtime may have something running, and under what id. */
#define HUTCH_LAUNCH_FILE "launch.json"
#define HUTCH_PID_FILE "pid"

/* In the order to try them. */
struct hutch__runtimes {
    struct hutch__path paths[2];
    size_t count;
};

int hutch__runtimes_find(const struct hutch__call *call, struct hutch__runtimes *out,
                         hutch_error **err);
int hutch__runtime_is_running(const struct hutch__call *call, const char *name, bool *running,
                              hutch_error **err);
/* Runs `runtime [global options] WORDS... ID` in the container's directory. */
int hutch__runtime_run(const struct hutch__call *call, const char *name, const json_t *launch,
                       const char *const *words, struct hutch__shim_job job, hutch_error **err);
int hutch__runtime_connect(const struct hutch__call *call, const struct hutch__container *container,
                           unsigned flags, struct hutch__transport *out, hutch_error **err);
void hutch__runtime_read_exit_log(const struct hutch__call *call,
                                  const struct hutch__container *container, struct hutch__buf *out);
int hutch__runtime_stop(const struct hutch__call *call, const struct hutch__container *container,
                        uint64_t grace_ms, hutch_error **err);
