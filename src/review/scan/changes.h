/* How one tree of a volume, usually the clone, differs from the base. */
#pragma once

#include "review/volume.h"

struct hutch__change {
    struct hutch__volume *volume;
    char *path;
    struct hutch__side old; /* what the base has */
    struct hutch__side new; /* what the tree has */
    uint64_t stamp;         /* the short stamp of the tree's file */
    bool is_unreviewed;     /* it is ignored or under a .git, and was asked for */
    /* The base's content is gone, because it was not stored and the host has changed it. `old` is
     * then what the project has now. */
    bool is_base_lost;
    struct hutch__change *rename_partner; /* the other half of a rename, or NULL */
    /* A change in a sandbox's root carries its contents, since they cannot be read again. Each has
     * its side's size and then a NUL, and is NULL if it was not kept. */
    bool has_texts;
    char *old_text;
    char *new_text;

    /* The rest is set when the change is merged into the other tree; see merge/plan.h. */
    bool is_in_target; /* the other tree has this edit already */
    bool merges;       /* it has another edit, and both are kept */
    bool conflicts;
    char *path_in_target; /* where the other tree has renamed the file to, or NULL */
    bool is_unmerged;     /* the change is not merged, so it must remain a change */
};

/* The changes are in walk order, so a directory comes before what it holds. */
struct hutch__changes {
    struct hutch__change *items;
    size_t count;
    size_t capacity;
};

void hutch__changes_clear(struct hutch__changes *changes);

/* Appends `change` with a copy of `path`. It takes over the texts only if it succeeds. */
int hutch__changes_append(struct hutch__changes *changes, struct hutch__change change,
                          const char *path, hutch_error **err);
/* Removes the changes whose path has been freed and set to NULL. */
void hutch__changes_compact(struct hutch__changes *changes);
/* Puts the changes in the order of a walk, which hutch__changes_find() needs. None may have a
 * partner in a rename yet. */
void hutch__changes_sort(struct hutch__changes *changes);
struct hutch__change *hutch__changes_find(const struct hutch__changes *changes, const char *path);
/* Whether another change lies below the one at `index`. */
bool hutch__changes_has_child(const struct hutch__changes *changes, size_t index);
/* Reads `side`, which is the change's old or new one, as hutch__version_read() does. `tree` is
 * where to look for it if it is not stored. */
bool hutch__change_read(const struct hutch__change *change, struct hutch__side *side,
                        enum hutch__tree tree, struct hutch__buf *text);

/* Whether the change conflicts, or the other half of its rename does. */
static inline bool hutch__change_conflicts(const struct hutch__change *change)
{
    return change->conflicts || (change->rename_partner && change->rename_partner->conflicts);
}
