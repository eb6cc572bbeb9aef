/* The operations on one file or directory of a sandbox. All are declared in hutch.h, except for
 * the conditional write that the edit_file tool needs. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Replaces `original`, the content that the caller read from the file, with `edited`, and keeps
 * what has been appended since. It fails with HUTCH_ECONFLICT if the file has changed in any other
 * way, and with HUTCH_EIN_USE if the edit could lose what another process is writing. */
int hutch__file_edit(hutch_sandbox *sandbox, const char *path, const struct hutch__buf *original,
                     const struct hutch__buf *edited, hutch_cancel *cancel, hutch_error **err);
