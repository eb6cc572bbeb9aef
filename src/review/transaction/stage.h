/* The first part of an apply (see transaction.h): writing the sandbox's versions under temporary
 * names, beside the paths that they are for. The project's existing files are not changed. */
#pragma once

#include "review/merge/writes.h"
#include "review/transaction/journal.h"

/* Creates the journal of the writes, which are those of one volume, and stages them. After a
 * failure the journal lists what to remove. */
int hutch__stage_writes(struct hutch__journal *journal, struct hutch__write *writes, size_t count,
                        hutch_error **err);
/* Makes the error for a part of an apply that has just failed and set errno. */
int hutch__fail_step(const char *path, hutch_error **err);
