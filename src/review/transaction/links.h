/* What becomes of a changed file's other hard links.
 *
 * The file is written in place, so that they all see the change, if they all lie in the project and
 * the sandbox has not made them differ. A link from outside the project, or from its .git, keeps
 * the old content. Package managers link a project's files to a store that other projects share,
 * and an apply must never write there. */
#pragma once

#include "review/changes.h"

/* Sets `links` in each of the changes, which are those of one volume. */
int hutch__links_classify(struct hutch__change *changes, size_t count, hutch_error **err);
