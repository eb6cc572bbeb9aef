/* Giving the sandbox the host's later edits.
 *
 * They are merged into the clone as an apply merges the other way, and a file in which they
 * conflict stays as the sandbox has it. An ignored directory or a .git only makes sense as a whole.
 * So it gets either all of the host's edits, or none if the sandbox has changed anything in it.
 * A repository's files go with its .git: they stay as they are if that cannot follow the host's
 * HEAD. */
#pragma once

#include "review/volume.h"

/* The views must be up to date, and no apply may be under way in the projects. A failure is only a
 * warning, since the next refresh or apply catches up. */
void hutch__refresh(struct hutch__review *review);
/* The same, when the paths of the volumes' selections have just been discarded. */
void hutch__refresh_after_discard(struct hutch__review *review);
/* The history holds no .git. So if the sandbox has deleted the one at the top of the volume, this
 * gives it the host's again, with a warning. If that has later commits than the files, it sets
 * *needs_refresh. */
int hutch__restore_repository(struct hutch__volume *volume, bool *needs_refresh, hutch_error **err);
