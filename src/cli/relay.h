/* A relay passes bytes between a sandbox and hutch's own stdin, stdout and stderr. */
#pragma once

#include "base/error.h"

struct relay {
    hutch_cancel *cancel;                  /* a failed write triggers it */
    bool pipe_is_large[STDERR_FILENO + 1]; /* indexed by descriptor */
    int write_errno;                       /* 0 until a write fails */
};

/* This is a hutch_output_fn whose `user_data` is a struct relay. */
void relay_output(void *user_data, hutch_stream stream, const void *bytes, size_t length);
/* Returns `r`, the result of the call that was relayed, unless its output could not be written. */
int relay_outcome(const struct relay *relay, int r, hutch_error **err);
/* It works like read(), but also waits on a non-blocking stdin, and fails after a cancel. */
ssize_t stdin_read(void *buffer, size_t size, const hutch_cancel *cancel);
/* Returns whether input has been piped in. It gives the writer a moment to start. */
bool stdin_has_data(void);
