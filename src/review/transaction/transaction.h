/* Writing either all of a sandbox's changes to the host, or none. The caller holds the projects'
 * lock.
 *
 *   1. Stage.    Write the journal (journal.h), then each new version beside its target, which is
 *                the project's path that it is for, and sync.
 *   2. Switch.   Set the journal's phase to "roll back". Swap each target with its staged version,
 *                and sync.
 *   3. Commit.   Set the phase to "committed". With several projects, recovery takes the apply for
 *                committed if any one of their journals says so.
 *   4. Clean up. Delete the old versions, and then the journal.
 *
 * A failure or a cancel before the commit undoes the switch and cleans up. After a kill, recovery
 * does whatever the journal's phase says. */
#pragma once

#include "review/merge/writes.h"

/* *warning is set if the changes are applied but an old version could not be deleted. */
int hutch__transaction_run(struct hutch__writes *writes, hutch_error **warning, hutch_error **err);
/* Rolls back or finishes any apply that was killed in the projects of these volumes. */
int hutch__transaction_recover(const struct hutch__volume *volumes, size_t count,
                               hutch_error **err);
