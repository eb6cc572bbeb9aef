/* What an apply does about a changed file's other hard links, which are called its other names.
 *
 * If all the names lie in the project, outside its .git, and the sandbox has not made them differ,
 * the file is written in place, so that they all get the change. Otherwise each changed name gets a
 * file of its own, and the others keep the old content. Package managers link a project's files to
 * a store that other projects share, and an apply must never write there. */
#pragma once

#include "review/merge/writes.h"

/* Sets `links` in the writes from `first` on, which are those of one volume. It adds a write for
 * each other name that an apply would write, so that none is written without being shown. */
int hutch__links_resolve(struct hutch__writes *writes, size_t first, hutch_error **err);
