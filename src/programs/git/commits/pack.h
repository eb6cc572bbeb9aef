/* Checking the objects of new commits, and writing those that the host lacks as one pack. */
#pragma once

#include "programs/git/commits/walk.h"

/* Packs all that the shown commits of a finished walk need, into `directory`. It appends the fields
 * string the pack's hash, which is empty if there was nothing to pack, and then a string for the id
 * of each file of Git LFS that a packed blob points to. */
int pack_commits(const struct walk *walk, const char *directory, struct hutch__buf *out,
                 hutch_error **err);
