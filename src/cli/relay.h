/* A relay passes bytes between a sandbox and hutch's own stdin, stdout and stderr. */
#pragma once

#include "base/error.h"

struct relay {
    hutch_cancel *cancel;                     /* a failed write triggers it */
    uint64_t output_bytes[STDERR_FILENO + 1]; /* indexed by descriptor */
    int write_errno;                          /* 0 until a write fails */
};

/* This is a hutch_output_fn whose `user_data` is a struct relay. */
void relay_output(void *user_data, hutch_stream stream, const void *bytes, size_t length);
/* Returns `r`, the result of the call whose output was relayed, if no write failed. After a broken
 * pipe it returns the exit code 128 + SIGPIPE, and after any other write error it fails. */
int relay_outcome(const struct relay *relay, int r, hutch_error **err);
/* Reads stdin like read(), but waits even if stdin is non-blocking. Returns -1 after a cancel. */
ssize_t stdin_read(void *buffer, size_t size, const hutch_cancel *cancel);
/* Returns whether stdin is not a terminal and has bytes to read. It waits up to 100 ms for them,
 * since the program that writes them may still be starting. */
bool stdin_has_data(void);
