/* Reading the two versions of a path in a sandbox's root.
 *
 * The sandbox is paused meanwhile. So a file that is too large to show is read only if its size
 * leaves open whether it is unchanged, or was renamed. */
#pragma once

#include "review/root/root.h"
#include "review/scan/changes.h"

struct hutch__root_contents {
    const struct hutch__root *root;
    struct hutch__volume *volume;
    struct hutch__changes *changes;
    uint64_t read_bytes;
    uint64_t kept_bytes; /* of texts */
    uint64_t kept_binary_bytes;
};

/* Appends a change with its texts, unless the two versions are equal. `path` is relative to the
 * volume, and the modes are those of a struct hutch__side. */
int hutch__root_compare(struct hutch__root_contents *contents, const char *path, mode_t old,
                        mode_t new, hutch_error **err);
/* Hashes the large files that may be the two halves of a rename, once all changes are listed. */
int hutch__root_hash_possible_renames(struct hutch__root_contents *contents, hutch_error **err);
