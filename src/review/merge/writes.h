/* What is to be written to the project or to the clone. transaction/ writes to the first, and
 * clone/checkout.h to the second. */
#pragma once

#include "review/scan/changes.h"
#include "review/scan/identify.h"
#include "review/scan/stamp.h"

/* What an apply does about the other hard links of the project's file. See links.h. */
enum hutch__links {
    HUTCH_LINKS_NONE,
    HUTCH_LINKS_KEPT,            /* the file is written in place */
    HUTCH_LINKS_ALREADY_WRITTEN, /* an earlier write does that, through another name */
    HUTCH_LINKS_SPLIT,           /* this name gets a file of its own */
};

struct hutch__write {
    struct hutch__volume *volume;
    char *path;
    struct hutch__side old;    /* what the tree has */
    struct hutch__stamp stamp; /* of that, taken before it was read */
    dev_t device;
    /* On a file system that ignores case, the inode of a file that has this path in another
     * spelling, or 0. */
    unsigned long long twin_inode;
    unsigned long long inode; /* of `old`, which the stamp of a directory lacks */

    struct hutch__side new;
    /* Where the new content is, unless it is stored: in `text`, or else in a tree. */
    struct hutch__buf text;
    bool has_text;
    enum hutch__tree content_tree;
    const char *content_path; /* not owned; NULL means `path` */

    uint64_t modified_ns; /* the time that a file gets in a clone; 0 for the present */

    struct hutch__change *origin; /* the change that this write merges; may be NULL */
    enum hutch__links links;
    bool is_other_name; /* it is listed only as a hard link of a changed file */
    bool may_make_room; /* on a full disk, the old version may be deleted before the new is made */
    bool is_skipped;
    struct hutch__stamp staged; /* of the new file, if a transaction has made one */
    uint64_t written_stamp;     /* the short stamp of a file that was checked out */
};

struct hutch__writes {
    struct hutch__write *items;
    size_t count;
    size_t capacity;
    /* The first path that hutch__writes_complete() found no room for, or NULL. */
    char *blocked_path;
};

void hutch__writes_clear(struct hutch__writes *writes);
#define HUTCH_AUTO_WRITES(name) HUTCH_CLEANUP(hutch__writes_clear) struct hutch__writes name = { 0 }
/* Appends `write` with a copy of `path`. It takes the write's text, even if it fails. */
int hutch__writes_append(struct hutch__writes *writes, struct hutch__write write, const char *path,
                         hutch_error **err);
/* The part of a list that is for one volume and is in walk order, and so without other names. */
struct hutch__write_range {
    size_t first;
    size_t end;
};
struct hutch__write_range hutch__writes_of_volume(const struct hutch__writes *writes,
                                                  const struct hutch__volume *volume);
/* Looks among the writes from `first` to `end`, which must be in walk order. */
struct hutch__write *hutch__writes_find(const struct hutch__writes *writes, size_t first,
                                        size_t end, const char *path);
/* Reads the new content, as hutch__version_read() does. */
bool hutch__write_read_content(struct hutch__write *write, struct hutch__buf *text, int copy_fd);

/* Makes the writes from `first` on, which are for one tree of one volume, fit that tree, and sorts
 * them into walk order. Missing parent directories are added. A directory that holds other files is
 * not deleted. A write that something else is in the way of is removed, and its origin is marked as
 * a conflict that is left. */
int hutch__writes_complete(struct hutch__writes *writes, size_t first, enum hutch__tree tree,
                           hutch_error **err);
