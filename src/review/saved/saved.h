/* The pending changes of a review, saved so that other sandboxes can begin with them.
 *
 * A sandbox's work is how its clone differs from its base, and it means something only against that
 * base. So a new clone is first taken back to the saved base, then gets the changes, and last gets
 * the host's later edits, as at any restart. To go back, it needs the base's version of each file
 * that the host has changed since. Those are not all stored, or this would be a copy of the whole
 * project. earlier_base.h says where they come from, and what happens without one.
 *
 * docs/state.md describes the directory. It never changes once it is written. */
#pragma once

#include "review/volume.h"

/* Fills the directory, which must exist, from an open review. It fails with HUTCH_ECONFLICT if it
 * notices that the sandbox is changing a file. */
int hutch__saved_write(struct hutch__review *review, const char *directory, hutch_error **err);
/* Whether any volume had changes. It is also true if the directory cannot be read. */
bool hutch__saved_has_changes(const char *directory);
/* Fails unless the review, which need not be open, can show all of the saved changes. */
int hutch__saved_check_volumes(const struct hutch__review *review, const char *directory,
                               hutch_error **err);
/* Fails if one of the new clones is not of the project that was saved, or of a copy of it. */
int hutch__saved_check_projects(const struct hutch__review *review, const char *directory,
                                hutch_error **err);
/* Gives the saved changes to clones that have just been made. `warning` receives a warning if
 * the clones are not quite what the saved sandbox would have now. */
int hutch__saved_restore(struct hutch__review *review, const char *directory, hutch_error **warning,
                         hutch_error **err);
