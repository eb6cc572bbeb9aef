/* Writing either all of a sandbox's changes to the host, or none. The caller holds the projects'
 * lock.
 *
 *   1. Stage.    Write the journal, then each new version beside its target, and sync.
 *   2. Switch.   Mark the journal "roll back". Swap each target with its staged version, and sync.
 *   3. Commit.   Mark the journal "committed". Among several projects, the first mark decides.
 *   4. Clean up. Delete the old versions, and then the journal.
 *
 * A failure or a cancel before the commit undoes the switch and cleans up. After a kill, recovery
 * does whatever the journal's mark says. */
#pragma once

#include "review/scan/changes.h"

/* *warning is set if the changes are applied but an old version could not be deleted. */
int hutch__transaction_run(struct hutch__changes *changes, hutch_error **warning,
                           hutch_error **err);
/* Rolls back or finishes any apply that was killed in the projects of these volumes. */
int hutch__transaction_recover(const struct hutch__volume *volumes, size_t count,
                               hutch_error **err);
