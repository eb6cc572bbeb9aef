/* What becomes of a changed file's other hard links.
 *
 * The file is written in place, so that they all get the change, if they all lie in the project and
 * the sandbox has not made them differ. A link from outside the project, or from its .git, keeps
 * the old content. Package managers link a project's files to a store that other projects share,
 * and an apply must never write there. */
#pragma once

#include "review/scan/changes.h"

/* Sets `links` in the changes from `first` on, which are those of one scan. It adds a change for
 * each other name that an apply would write, so that none is written without being shown. */
int hutch__links_resolve(struct hutch__changes *changes, size_t first, hutch_error **err);
