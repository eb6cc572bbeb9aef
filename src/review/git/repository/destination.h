/* Checking that the host's repository can take a branch. Each `ref` is a full name. */
#pragma once

#include "review/git/repository/location.h"
#include "review/git/repository/refs.h"

/* Fails if the repository has a format that hutch cannot write. */
int hutch__destination_check_format(const struct hutch__git_location *host, hutch_error **err);
/* Reads the repository's refs, and fails if one of them is in the way of `ref`, or if a worktree is
 * using that branch. */
int hutch__destination_check_branch(const struct hutch__git_location *host, const char *ref,
                                    struct hutch__refs *refs, hutch_error **err);
