/* Running a host program to its end, under a deadline. */
#pragma once

#include "base/buf.h"
#include "base/process/child.h"

struct hutch__subprocess {
    const char *name;        /* for messages: "runc run" */
    const char *const *argv; /* these four are as in struct hutch__launch */
    const char *const *env;
    const int *fds;
    size_t fd_count;
    uint64_t timeout_ms;
    const hutch_cancel *cancel;
    /* Its stdin, which stays open after this: some relays lose what is in flight at the end. */
    const char *input;
    size_t input_length;
    struct hutch__buf *output; /* its stdout, up to 32 MiB; NULL drops it */
    struct hutch__buf *errors; /* the end of its stderr; may be NULL */
    /* Called five times a second. Returning true (progress was made) renews the deadline. */
    bool (*tick)(void *context);
    void *context;
};

/* A non-zero exit is HUTCH_EENGINE_FAILED with the last line of its stderr. */
int hutch__subprocess_run(const struct hutch__subprocess *process, hutch_error **err);
/* The same for a program that has been started. */
int hutch__subprocess_finish(struct hutch__child *child, const struct hutch__subprocess *process,
                             hutch_error **err);
