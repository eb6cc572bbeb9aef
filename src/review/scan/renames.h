/* Finding the files that were renamed. */
#pragma once

#include "review/scan/changes.h"

/* Pairs added files with deleted ones of the same content, and then those that are at least half
 * alike. `tree` is where the new sides are from. The pairs point into the list, so it must not
 * change afterwards. */
int hutch__find_renames(struct hutch__changes *changes, enum hutch__tree tree, hutch_error **err);
