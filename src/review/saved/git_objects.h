/* Keeping the objects of each saved .git, since the host may prune those that the saved refs need.
 *
 * Git never writes to such a file once it has its name. So a hard link to the host's file keeps it
 * and takes no space. A file of the clone is never linked, because the sandbox can write to it. */
#pragma once

#include "review/git/repository/sides.h"
#include "review/saved/files.h"

/* Whether the entry is a file that is named by its content, such as a loose object or a pack. */
bool hutch__is_immutable_object(const struct hutch__entry *entry, enum hutch__path_kind kind);

/* It remembers the repository that was used last. Begin with only `volume` set. */
struct hutch__host_objects {
    const struct hutch__volume *volume;
    char *git_path;
    struct hutch__git_location location; /* valid if there is a `git_path` */
};
void hutch__host_objects_clear(struct hutch__host_objects *host);

/* Stores the host's file for such an entry, which lies in the .git at `git_path`, and gives the
 * entry its hash. It returns false if the host lacks the file, or if that cannot be linked. */
bool hutch__host_objects_link(struct hutch__host_objects *host, const char *git_path,
                              const struct hutch__saved_volume *saved, struct hutch__entry *entry);
