/* Warning of a volume in which git cannot work, because its .git is a file that points outside it.
 * That is so in a linked worktree and in a submodule, unless it is a review volume, which gets a
 * copy of its repository. */
#pragma once

#include "config/spec.h"

/* Appends a warning for each such volume, with the flag that completes it. If memory runs out,
 * *warnings becomes NULL. */
void hutch__worktrees_warn(const struct hutch__spec *spec, json_t **warnings);
