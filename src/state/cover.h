/* Hiding the state directory from a sandbox whose volume holds it, as a home directory does.
 *
 * Commands must neither read the state nor replace it, because hutch runs programs from there. On
 * every engine an empty, read-only directory covers it. What differs is how commands are kept from
 * renaming one of its parents:
 *
 * - The embedded engine makes each parent a mount point; see programs/shim/mounts.c.
 * - That is not enough where commands can make a user namespace, as they can under Podman and
 * Apple's `container`, since a mount point binds only the namespace that it is in. So an engine
 * with a program of its own mounts the volume read-only, and mounts the directories in it again,
 * writable, apart from the one that leads to the state.
 *
 * For the second kind, sandbox/mounts/state_guard.c writes an object into the container's manifest:
 *
 *   home      the state directory that is hidden
 *   source    the volume's host path, as the spec has it
 *   path      where the state would appear inside; absent if another mount lies over it
 *   writable  the names of the directories to mount again */
#pragma once

#include "base/path.h"

#define HUTCH_COVER_MEMBER "cover"

/* If the real path `path` is `directory` or lies below it, this returns the rest of `path`, without
 * a leading slash. Otherwise it returns NULL. Directories are compared by identity, so `directory`
 * may be spelled with links, in another case, or through a bind mount. */
const char *hutch__path_below(const char *path, const char *directory);
/* Gives the empty directory that an engine's program mounts as the cover, and creates it if it is
 * missing. */
int hutch__cover_make_directory(const char *home, struct hutch__path *out, hutch_error **err);
