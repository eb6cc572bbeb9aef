/* Explains why an edit's old_string is not in a file. What this finds is only shown to the model,
 * and is never edited. */
#pragma once

#include "workspace/files/document.h"
#include "workspace/tool.h"

/* Adds the lines of `file` that are most like `old` to the result, and fails with
 * HUTCH_ENOT_FOUND and a message that says what differs. */
int hutch__fail_without_match(struct hutch__tool_call *call, const struct hutch__document *file,
                              const struct hutch__buf *old, const struct hutch__buf *new,
                              hutch_error **err);
