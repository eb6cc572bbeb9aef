/* The write that an edit ends with. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Replaces `seen`, which was read from the file, with `edited`, and keeps what has been appended
 * since. HUTCH_ECONFLICT if the file has changed in any other way, and HUTCH_EIN_USE if another
 * process's writes would not be safe. */
int hutch__file_edit(hutch_sandbox *sandbox, const char *path, const struct hutch__buf *seen,
                     const struct hutch__buf *edited, hutch_cancel *cancel, hutch_error **err);
