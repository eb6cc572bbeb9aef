/* What the handlers of requests have in common. */
#pragma once

#include "base/error.h"
#include "wire/fields.h"

/* Reads a request's fields from `in`, and appends those of its answer to `out`. If it fails, the
 * library gets the code and the message instead. */
typedef int hutch__git_handler(struct hutch__reader *in, struct hutch__buf *out, hutch_error **err);

/* A handler calls this once it has read its fields. It fails if one of them was missing. */
int hutch__git_check_fields(const struct hutch__reader *in, hutch_error **err);
/* Fails with the formatted text, followed by libgit2's message about its last failure. */
int hutch__git_fail(hutch_error **err, int code, const char *format, ...) HUTCH_PRINTF(3, 4);
