/* Running a program on the host to its end, under a deadline. */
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
    /* Bytes for the program's stdin. Only hutch__subprocess_finish() can send them, to a child that
     * was started as `interactive`. Stdin stays open afterwards, because some engines drop data
     * that is still in transit when it closes. */
    const char *input;
    size_t input_length;
    struct hutch__buf *output; /* its stdout, up to 32 MiB; NULL drops it */
    struct hutch__buf *errors; /* the end of its stderr; may be NULL */
    /* Called five times a second. Returning true (progress was made) renews the deadline. */
    bool (*tick)(void *context);
    /* If this is set, it gets stdout and stderr as one stream, and `errors` gets the end of that.
     */
    void (*on_output)(void *context, const void *data, size_t length);
    void *context;
    /* If this is not 0, a cancel sends this signal to the program's process group, and kills that
     * only if the program has not exited after five seconds. */
    int cancel_signal;
};

/* Starts the program and waits for it. A non-zero exit status gives HUTCH_EENGINE_FAILED, with the
 * last line of the program's stderr in the message. */
int hutch__subprocess_run(const struct hutch__subprocess *process, hutch_error **err);
/* Like hutch__subprocess_run(), for a program that has already been started. */
int hutch__subprocess_finish(struct hutch__child *child, const struct hutch__subprocess *process,
                             hutch_error **err);
