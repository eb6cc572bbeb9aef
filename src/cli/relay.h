/* Passing bytes between a sandbox and hutch's own stdin, stdout and stderr. */
#pragma once

#include "base/error.h"

struct relay {
    hutch_cancel *cancel; /* triggered when a write fails */
    bool widened[STDERR_FILENO + 1];
    int failure; /* an errno value */
};

/* A hutch_output_fn for a struct relay. */
void relay_output(void *user_data, hutch_stream stream, const void *bytes, size_t length);
/* The outcome of a call that returned `r`, unless its output could not be written. */
int relay_outcome(const struct relay *relay, int r, hutch_error **err);
/* As read(), but it waits on a non-blocking stdin too, and fails after a cancel. */
ssize_t stdin_read(void *buffer, size_t size, const hutch_cancel *cancel);
/* Whether input has been piped in, allowing its writer a moment to start. */
bool stdin_has_data(void);
