/* The sandbox's working directory, which is made for its user if it is missing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Makes the directory and its parents. If the path is not a directory afterwards, this returns
 * false and sets errno. */
bool workdir_make(const char *path, uid_t uid, gid_t gid);
/* Exits with the message that the directory cannot be made, and the cause in errno. */
_Noreturn void workdir_die(const char *path);
/* Returns whether the directory looks like one that the engine created for the container: it is
 * empty, belongs to root, has mode 0755, and is not a mount. */
bool workdir_is_engine_made(const char *path);
/* Gives the directory to the user, if it looks like that. Returns false and sets errno if the owner
 * cannot be changed. */
bool workdir_give(const char *path, uid_t uid, gid_t gid);
