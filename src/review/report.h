/* Reporting to the caller's callbacks. Without a callback, none of the work for it is done. This is
 * the last part of a call, and releases the review's lock. */
#pragma once

#include "review/pending.h"

/* Reports each change that the host does not have yet, with its patch and its line counts. */
int hutch__report_diff(const struct hutch__pending *pending, hutch_error **err);
/* The same without patches, for the changes that were applied, discarded or undone. */
int hutch__report_list(const struct hutch__pending *pending, hutch_error **err);
/* Reports the paths that were left out, and that the sandbox may have changed. */
int hutch__report_omissions(const struct hutch__pending *pending, hutch_error **err);
