/* Collecting errors in a loop over many items, where the failure of one item must not stop the
 * others. */
#pragma once

#include "base/error.h"

struct hutch__failures {
    int code; /* the code of the first failure */
    size_t count;
    hutch_error *error;
};

/* Call this with the return code of each step. It moves a failure from *err to `failures`, and
 * returns 0. It returns a cancellation or a lack of memory unchanged, because either one must end
 * the loop. */
int hutch__failures_defer(struct hutch__failures *failures, int code, hutch_error **err);
/* Returns 0 if there were no failures. The message gives the first five, and counts the rest. */
int hutch__failures_report(const struct hutch__failures *failures, hutch_error **err);
void hutch__failures_clear(struct hutch__failures *failures);
#define HUTCH_AUTO_FAILURES(name)                                                                  \
    HUTCH_CLEANUP(hutch__failures_clear) struct hutch__failures name = { 0 }
