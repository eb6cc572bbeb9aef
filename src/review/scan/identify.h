/* Finding out which version a file of the project or the clone is, by its stamp if possible. */
#pragma once

#include "review/directory.h"
#include "review/volume.h"

/* What a tree has at one path. */
struct hutch__found {
    const char *path;
    int directory; /* that holds it; -1 if the tree has no such directory */
    const char *name;
    struct stat status; /* its mode is 0 if the tree has nothing there */
    struct hutch__entry base;
};

/* What is done with a file whose stamp is not known. */
enum hutch__reading {
    HUTCH_READ_NOTHING, /* it stays unread, unless only its content can tell if it has changed */
    HUTCH_READ_STORE_SMALL, /* it is stored, or stays unread if it is over HUTCH_STORED_MAX */
    HUTCH_READ_HASH,
    HUTCH_READ_STORE, /* it is stored, whatever its size */
};

/* Whether the stamp shows that the tree still has the base's version. */
bool hutch__found_is_base(const struct hutch__found *found, enum hutch__tree tree);
/* On a full disk, a file that was to be stored is only hashed. It fails as hutch__side_read()
 * does. */
bool hutch__identify(const struct hutch__volume *volume, enum hutch__tree tree,
                     const struct hutch__found *found, enum hutch__reading reading,
                     struct hutch__side *out);
/* Fills in `out` for any path. The cursor's root is that of the tree. A path below a file or a link
 * counts as missing. It returns false and sets errno if it fails. */
bool hutch__find(const struct hutch__volume *volume, struct hutch__cursor *cursor, const char *path,
                 struct hutch__found *out);
/* Calls hutch__find() and hutch__identify(), and repeats them if the file changes meanwhile. */
int hutch__look_at(const struct hutch__volume *volume, struct hutch__cursor *cursor,
                   enum hutch__reading reading, const char *path, struct hutch__found *found,
                   struct hutch__side *side, hutch_error **err);
