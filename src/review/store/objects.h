/* The stored versions of files and links, which the base and the history refer to. Each is an entry
 * of one directory, and is named by its hash. A link is stored as a link.
 *
 * A version need not be stored. One that is too large, is ignored, or met a full disk is read from
 * the project or the clone instead, for as long as it is there. */
#pragma once

#include "review/volume.h"

/* A larger file is stored only when hutch itself is about to replace it. */
enum { HUTCH_STORED_MAX = 64 << 20 };

/* Stores the file or link `name`, which has the type of `side`, and sets the side's size and hash
 * to those of what was stored. It fails as hutch__side_read() does. */
bool hutch__object_store(const struct hutch__review *review, int directory, const char *name,
                         struct hutch__side *side);
/* The same with a hard link, for a file that is never written again. */
bool hutch__object_store_link(const struct hutch__review *review, int directory, const char *name,
                              struct hutch__side *side);
/* A quicker way for a new review, which is deleted if it is not completed, and whose files nobody
 * writes yet. Threads may call it at once. */
bool hutch__object_store_initial(const struct hutch__review *review, int directory,
                                 const char *name, struct hutch__side *side);
/* Stores a text whose side is known. */
bool hutch__object_store_text(const struct hutch__review *review, const struct hutch__side *side,
                              const struct hutch__buf *text);
bool hutch__object_exists(const struct hutch__review *review, const struct hutch__side *side);

/* A version, and where else to look for it. */
struct hutch__version {
    const struct hutch__volume *volume;
    struct hutch__side *side;
    enum hutch__tree tree;
    const char *path;
};

/* Reads a version into `text` or into the empty file `copy_fd`, as hutch__side_read() does, and
 * checks its hash. It fails with EAGAIN if the version is neither stored nor still at its path, and
 * with EBADMSG if the stored one is damaged. */
bool hutch__version_read(const struct hutch__version *version, struct hutch__buf *text,
                         int copy_fd);
/* Stores a version that is not stored yet. It fails as hutch__version_read() does. */
bool hutch__version_keep(const struct hutch__version *version);
