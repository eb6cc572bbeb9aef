/* The first half of an apply: writing the sandbox's versions beside their targets, under names of
 * their own. Nothing that the project has is touched. */
#pragma once

#include "review/changes.h"
#include "review/transaction/journal.h"

/* Creates the journal of the changes, which are those of one volume, and stages them. With `hashes`
 * the added files get their hashes on the way. After a failure the journal lists what to remove. */
int hutch__stage(struct hutch__journal *journal, struct hutch__change *changes, size_t count,
                 bool hashes, hutch_error **err);
/* For a step of an apply that has failed with errno. */
int hutch__fail_step(const char *path, hutch_error **err);
