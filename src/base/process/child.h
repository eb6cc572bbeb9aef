/* A program that the library has started on the host. It gets a session of its own, so a terminal's
 * Ctrl-C reaches only the caller, and the library can kill its whole process group. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum { HUTCH_CHILD_FDS_MAX = 40 };

struct hutch__launch {
    const char *const *argv; /* argv[0] is a path */
    const char *const *env;  /* NULL for this process's own */
    const int *fds;          /* become descriptors 3, 4, ... */
    size_t fd_count;
    /* If this is set, stdin and stdout are each a socket, with a buffer that can hold the link's
     * flow-control window. Otherwise stdin is /dev/null and stdout is a pipe. */
    bool interactive;
    bool merges_errors; /* stderr goes where stdout goes, which keeps the order of the two */
};

/* The descriptors are our ends of the child's stdin, stdout and stderr. They do not block. */
struct hutch__child {
    pid_t pid; /* 0 if there is no child */
    int in;
    int out;
    int errors;
};

char *const *hutch__environment(void);
int hutch__child_start(struct hutch__child *child, const struct hutch__launch *launch,
                       hutch_error **err);
/* Closes the child's stdin, and gives it `wait_ms` to exit. If it has not exited by then, this
 * kills its process group. */
void hutch__child_end(struct hutch__child *child, int wait_ms);
/* The same, without waiting. */
void hutch__child_clear(struct hutch__child *child);

#define HUTCH_NO_CHILD ((struct hutch__child){ .in = -1, .out = -1, .errors = -1 })
#define HUTCH_AUTO_CHILD(name)                                                                     \
    HUTCH_CLEANUP(hutch__child_clear) struct hutch__child name = HUTCH_NO_CHILD

static inline struct hutch__child hutch__child_take(struct hutch__child *child)
{
    struct hutch__child taken = *child;
    *child = HUTCH_NO_CHILD;
    return taken;
}
