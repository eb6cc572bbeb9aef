/* The sandbox's working directory, which is made for its user if it is missing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False, with errno set, if it is no directory afterwards. */
bool workdir_make(const char *path, uid_t uid, gid_t gid);
_Noreturn void workdir_die(const char *path);
/* Whether it looks as an engine makes it: empty, root's, and no mount. */
bool workdir_is_fresh(const char *path);
