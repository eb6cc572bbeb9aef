/* How the sandbox's view of a volume differs from the project. A scan walks the source of changes,
 * and enters the project only where the source has something. */
#pragma once

#include "review/scan/content.h"
#include "review/scan/stamp.h"
#include "review/volume.h"

/* What an apply does about the other hard links of the project's file. See links.h. */
enum hutch__links {
    HUTCH_LINKS_NONE,
    HUTCH_LINKS_KEPT,            /* the file is written in place */
    HUTCH_LINKS_ALREADY_WRITTEN, /* an earlier change writes it, through another name */
    HUTCH_LINKS_SPLIT,           /* this name gets a file of its own */
};

struct hutch__change {
    const struct hutch__volume *volume;
    char *path;
    struct hutch__side old;    /* what the project has */
    struct hutch__side new;    /* what the sandbox sees */
    struct hutch__stamp stamp; /* of the project's file, taken before `old` was read */
    dev_t device;              /* the device that the project's file is on */
    enum hutch__links links;
    bool is_changed_via_link; /* the sandbox changed the file under another of its names */
    bool conflicts;           /* the host has changed the path since its review began */
    struct hutch__change *rename_partner; /* the other half of a rename, or NULL */
};

/* A scan appends in walk order, so a directory comes before what it holds. */
struct hutch__changes {
    struct hutch__change *items;
    size_t count;
    size_t capacity;
};

void hutch__changes_clear(struct hutch__changes *changes);
#define HUTCH_AUTO_CHANGES(name)                                                                   \
    HUTCH_CLEANUP(hutch__changes_clear) struct hutch__changes name = { 0 }

/* Appends `change` with a copy of `path`. */
int hutch__changes_append(struct hutch__changes *changes, struct hutch__change change,
                          const char *path, hutch_error **err);

enum hutch__scan_effort {
    HUTCH_SCAN_FIRST_ONLY, /* stop at the first change */
    HUTCH_SCAN_QUICK,      /* leave added files unread, and so without a hash */
    HUTCH_SCAN_TOLERANT,   /* as QUICK, but a file without read permission counts as changed */
    HUTCH_SCAN_FULL,       /* hash both sides of every change, as a digest needs */
};

/* Appends the changes in the volume's selection, and the new directories on the way to them. */
int hutch__changes_scan(struct hutch__changes *changes, const struct hutch__volume *volume,
                        enum hutch__scan_effort effort, hutch_error **err);
/* Removes the changes outside the selection, which are the new parent directories of selected
 * paths. */
void hutch__changes_keep_selected(struct hutch__changes *changes);
/* Looks for `path` among the changes from `first` on, which must be the result of one scan. */
const struct hutch__change *hutch__changes_find(const struct hutch__changes *changes, size_t first,
                                                const char *path);
/* Whether another change lies below the one at `index`. */
bool hutch__changes_has_child(const struct hutch__changes *changes, size_t index);

/* Whether any change deletes content, and so could be half of a rename. */
bool hutch__changes_may_have_renames(const struct hutch__changes *changes);
/* Pairs each added file with a deleted file of the same content. The pairs point into the list, so
 * nothing may be appended to it afterwards. */
int hutch__changes_find_renames(struct hutch__changes *changes, hutch_error **err);
struct hutch__hex hutch__changes_digest(const struct hutch__changes *changes);
