/* The error of an operation on files. archive/ cannot use hutch_error, because it is also compiled
 * into the guest. The functions return false, so that a failure is one return statement. */
#pragma once

#include "wire/frame.h"

struct hutch__archive_error {
    enum hutch__failure failure;
    hutch_reason reason;
    char message[900];
};

bool hutch__archive_fail(struct hutch__archive_error *error, enum hutch__failure failure,
                         const char *format, ...) HUTCH_PRINTF(3, 4);
/* Sets the message "cannot ACTION 'PATH'", followed by the cause in errno and its remedy. */
bool hutch__archive_fail_errno(struct hutch__archive_error *error, const char *action,
                               const char *path);
