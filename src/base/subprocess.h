/* Running a host program to its end, under a deadline. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { HUTCH_SUBPROCESS_FDS_MAX = 4 };

struct hutch__subprocess {
    const char *name;        /* for messages: "runc run" */
    const char *const *argv; /* argv[0] is a path */
    const int *fds;          /* become descriptors 3, 4, ... */
    size_t fd_count;
    uint64_t timeout_ms;
    const hutch_cancel *cancel;
    struct hutch__buf *output; /* its stdout, up to 32 MiB; NULL drops it */
    /* Called five times a second. Returning true (progress was made) renews the deadline. */
    bool (*tick)(void *context);
    void *context;
};

/* The program gets a session of its own, so a terminal's Ctrl-C reaches only the caller, and the
 * deadline or a cancel kills its whole group. A non-zero exit is HUTCH_EENGINE_FAILED with the last
 * line of its stderr. */
int hutch__subprocess_run(const struct hutch__subprocess *process, hutch_error **err);
