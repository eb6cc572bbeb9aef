/* How the sandbox's view differs from the host's. Finding that out walks the layer, and enters the
 * host's tree only where the layer has something. */
#pragma once

#include "review/baseline.h"
#include "review/content.h"

/* What an apply does about the other hard links of the host's file. */
enum hutch__links {
    HUTCH_LINKS_NONE,
    HUTCH_LINKS_KEPT,            /* the file is written in place */
    HUTCH_LINKS_ALREADY_WRITTEN, /* an earlier change does that, through another name */
    HUTCH_LINKS_SPLIT,           /* this name gets a file of its own */
};

struct hutch__change {
    const struct hutch__volume *volume;
    char *path;
    struct hutch__side old, new;
    struct hutch__stamp stamp; /* the host's, before `old` was read */
    dev_t device;              /* that goes with the stamp's inode */
    enum hutch__links links;
    bool is_only_a_link;        /* the sandbox changed the file under another of its names */
    bool conflicts;             /* the host has changed the path since its review began */
    struct hutch__change *twin; /* the other half of a rename */
};

/* A directory comes before what it holds. */
struct hutch__changes {
    struct hutch__change *items;
    size_t count;
    size_t capacity;
};

void hutch__changes_clear(struct hutch__changes *changes);
#define HUTCH_AUTO_CHANGES(name)                                                                   \
    HUTCH_CLEANUP(hutch__changes_clear) struct hutch__changes name = { 0 }

/* It takes a copy of `path`. */
int hutch__changes_append(struct hutch__changes *changes, struct hutch__change change,
                          const char *path, hutch_error **err);

enum hutch__scan_effort {
    HUTCH_SCAN_FIRST_ONLY, /* stop at the first change */
    HUTCH_SCAN_QUICK,      /* leave added files unread, and so without a hash */
    HUTCH_SCAN_TOLERANT,   /* the same, and what may not be read counts as changed */
    HUTCH_SCAN_FULL,
};

/* Appends those at the volume's wanted paths, and the new directories on the way to them. */
int hutch__changes_scan(struct hutch__changes *changes, const struct hutch__volume *volume,
                        enum hutch__scan_effort effort, hutch_error **err);
/* Leaves out those directories on the way. */
void hutch__changes_keep_covered(struct hutch__changes *changes);
/* After the last scan: pairs each added file with a deleted one of the same content. */
int hutch__changes_pair(struct hutch__changes *changes, hutch_error **err);
struct hutch__hex hutch__changes_digest(const struct hutch__changes *changes);

/* Whether any of them could be the first half of a rename. */
static inline bool hutch__changes_delete_content(const struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (!changes->items[i].new.mode && changes->items[i].old.size)
            return true;
    return false;
}

/* Whether another change lies below the one at `index`. */
static inline bool hutch__changes_go_below(const struct hutch__changes *changes, size_t index)
{
    const struct hutch__change *change = &changes->items[index];
    return index + 1 < changes->count && change[1].volume == change->volume &&
           hutch__path_within(change[1].path, change->path);
}
