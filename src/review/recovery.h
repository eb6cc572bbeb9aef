/* Keeping other applies away from a review's projects, and recovering from one that was killed.
 *
 * A project is repaired from its journal (transaction/journal.h), and a call for any sandbox may do
 * that. The base needs no repair, because a change that the project already has is no change. */
#pragma once

#include "review/transaction/project_lock.h"
#include "review/volume.h"

/* The projects must be open. Each of these takes their lock, and leaves them with no unfinished
 * apply. */
int hutch__lock_projects_to_write(const struct hutch__review *review,
                                  struct hutch__project_lock *lock, hutch_error **err);
int hutch__lock_projects_to_read(const struct hutch__review *review,
                                 struct hutch__project_lock *lock, hutch_error **err);
/* Takes the lock only if there is something to recover. */
int hutch__review_recover(const struct hutch__review *review, hutch_error **err);
