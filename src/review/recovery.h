/* Recovering from an apply that was interrupted.
 *
 * The project is repaired from its journal (transaction/journal.h), and a call for any sandbox may
 * have done that already. The volume then still has to catch up: the changes that reached the
 * project must leave its source, and a file that a rollback put back must not count as an edit by
 * the host. So an apply first lists its changes in the file `pending`, in the volume's state
 * directory.
 *
 * That file is written and read under the project's lock. A start recovers first, so the sandbox
 * never runs while the file exists. If the file is lost, no work is lost with it, but a later apply
 * may see a false conflict. */
#pragma once

#include "review/scan/changes.h"
#include "review/transaction/project_lock.h"

/* Writes the `pending` file. Errors are ignored, since a full HUTCH_HOME must not block the apply
 * that would free space in it. */
void hutch__pending_save(const struct hutch__volume *volume, const struct hutch__changes *changes);
void hutch__pending_remove(const struct hutch__volume *volume);

/* Takes the projects' lock and recovers. It sets *was_committed to true if an interrupted apply of
 * this sandbox turns out to have written all its changes, and otherwise leaves that alone. */
int hutch__lock_and_recover(const struct hutch__review *review, struct hutch__project_lock *lock,
                            bool *was_committed, hutch_error **err);
/* Recovers, and takes the lock only if there is something to recover. */
int hutch__review_recover(const struct hutch__review *review, hutch_error **err);
