/* Copying parts of the host's git directory into that of a clone, while a sandbox may be using the
 * clone. Each file is replaced in one step, no link is followed on either side, and no file is
 * hard-linked, since the sandbox could then write to the host's. Each function returns -1 or false
 * and sets errno if it fails. */
#pragma once

#include "base/buf.h"
#include "hutch.h"

#include <sys/types.h>

struct hutch__mirror {
    uid_t owner; /* root gives these to all that it makes */
    gid_t group;
    const hutch_cancel *cancel;
};

/* Opens a directory of the clone. It makes one if there is none, in the place of anything else. */
int hutch__mirror_directory(const struct hutch__mirror *mirror, int directory, const char *name);
/* Makes the entry `name` in `to`, and all below it, equal to that in `from`, which may lack it. */
bool hutch__mirror_replace(const struct hutch__mirror *mirror, int from, int to, const char *name);
/* The same, but it only adds the files that `to` lacks. */
bool hutch__mirror_complete(const struct hutch__mirror *mirror, int from, int to, const char *name);
bool hutch__mirror_write(const struct hutch__mirror *mirror, int to, const char *name,
                         const struct hutch__buf *content);
