/* Reporting changes to the caller's `on_change`, with patches in the format that git reads. Without
 * that callback no patch is made, and diff(1) is not run. */
#pragma once

#include "review/scan/changes.h"

/* Gives each change with its patch, its line counts and its conflict. This reads each text again
 * and renews its hash, so that a digest matches what was shown, even while the sandbox writes. */
int hutch__report_diff(const struct hutch__review *review, struct hutch__changes *changes,
                       hutch_error **err);
/* Gives the changes that were applied or discarded, without patches. */
int hutch__report_list(const struct hutch__review *review, const struct hutch__changes *changes,
                       hutch_error **err);
