/* A volume's own note of the apply that it has begun. The journal in the project puts the project
 * right after an interruption, and anyone may have done that. This note lets the volume catch up:
 * what did arrive leaves its layer, and what was put back does not count as an edit by the host.
 *
 * It is written and read under the project's lock. A start settles it first, so the sandbox never
 * runs while there is one. Without it nothing is lost, but a later apply may see a false conflict.
 */
#pragma once

#include "review/review.h"

/* It does what it can, since a full HUTCH_HOME must not keep an apply from freeing it. */
void hutch__pending_save(const struct hutch__volume *volume, const struct hutch__changes *changes);
bool hutch__pending_exists(const struct hutch__volume *volume);
void hutch__pending_remove(const struct hutch__volume *volume);
/* Brings the layer and the baseline up to date, and removes the note. It sets *was_committed if all
 * the apply's changes are on the host, and else leaves that alone. */
int hutch__pending_settle(const struct hutch__review *review, struct hutch__volume *volume,
                          bool *was_committed, hutch_error **err);
