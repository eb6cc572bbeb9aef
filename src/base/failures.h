/* For work on many things, in which the failure of one must not stop the others. */
#pragma once

#include "base/error.h"

struct hutch__failures {
    int code; /* the code of the first failure */
    size_t count;
    hutch_error *error;
};

/* Takes the outcome of one step. A failure is moved from *err to the list, and 0 is returned. A
 * cancel or a lack of memory is returned as it is, because it ends the whole work. */
int hutch__failures_defer(struct hutch__failures *failures, int code, hutch_error **err);
/* Returns 0 if there were no failures. The message gives the first five, and counts the rest. */
int hutch__failures_report(const struct hutch__failures *failures, hutch_error **err);
void hutch__failures_clear(struct hutch__failures *failures);
#define HUTCH_AUTO_FAILURES(name)                                                                  \
    HUTCH_CLEANUP(hutch__failures_clear) struct hutch__failures name = { 0 }
