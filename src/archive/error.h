/* What went wrong with a file. archive/ runs on both sides of the link, so it depends on libc and
 * wire/ alone. The functions return false, so that a failure is one return statement. */
#pragma once

#include "wire/frame.h"

struct hutch__trouble {
    enum hutch__failure failure;
    hutch_reason reason;
    char message[900];
};

bool hutch__trouble(struct hutch__trouble *trouble, enum hutch__failure failure, const char *format,
                    ...) HUTCH_PRINTF(3, 4);
/* "cannot ACTION 'PATH'", with the cause that errno gives and its remedy. */
bool hutch__trouble_errno(struct hutch__trouble *trouble, const char *action, const char *path);
