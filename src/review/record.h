/* Recording what the sandbox has changed since the clones were last scanned, as a step. */
#pragma once

#include "review/scan/scan.h"

#define HUTCH_BACKGROUND_DESCRIPTION "changes between commands"

/* `findings` is NULL, or has an empty element for each volume, which receives its scan. */
int hutch__record_step(struct hutch__review *review, const char *kind, const char *command,
                       struct hutch__findings *findings, hutch_error **err);
/* Records what no command has accounted for, before hutch itself changes anything. A failure, as on
 * a full disk, must not keep the user from the changes, so it is only a warning, and *is_recorded
 * is then false. It fails only if it is cancelled or memory runs out. */
int hutch__record_background(struct hutch__review *review, struct hutch__findings *findings,
                             bool *is_recorded, hutch_error **err);
