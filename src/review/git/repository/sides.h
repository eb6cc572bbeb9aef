/* Finding the two git directories of a place in a volume: the host's, and the clone's. */
#pragma once

#include "review/git/commits.h"
#include "review/git/repository/location.h"

/* `path` is used in the place of the repository's own. */
void hutch__git_locate_on_host(const struct hutch__repository *repository, const char *path,
                               struct hutch__git_location *out);
/* Opens the clone's .git. *out stays -1 if that is not a directory. */
int hutch__git_open_in_clone(const struct hutch__repository *repository, int *out,
                             hutch_error **err);
