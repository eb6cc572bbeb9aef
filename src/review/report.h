/* Reporting changes to the caller's `on_change`, with patches in the format that git reads. Without
 * that callback no patch is made, and diff(1) is not run. */
#pragma once

#include "review/scan/changes.h"

/* Reports each change with its patch, its line counts and any conflict. It reads each text file
 * again and updates the hash in its change. So a digest that is made afterwards matches what was
 * shown, even if the sandbox is still writing. */
int hutch__report_diff(const struct hutch__review *review, struct hutch__changes *changes,
                       hutch_error **err);
/* Reports the changes that were applied or discarded, without patches. */
int hutch__report_list(const struct hutch__review *review, const struct hutch__changes *changes,
                       hutch_error **err);
