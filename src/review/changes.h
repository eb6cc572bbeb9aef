/* How the sandbox's view differs from the host's. Finding that out walks the layer, and enters the
 * host's tree only where the layer has something. */
#pragma once

#include "review/baseline.h"
#include "review/content.h"

struct hutch__change {
    const struct hutch__volume *volume;
    char *path;
    struct hutch__side old, new;
    struct hutch__stamp stamp;  /* the host's, before `old` was read */
    bool conflicts;             /* the host has changed the path since its review began */
    struct hutch__change *twin; /* the other half of a rename */
};

/* Whether the host's side has to go by itself, because no rename can replace it. */
static inline bool hutch__change_removes(const struct hutch__change *change)
{
    return change->old.mode &&
           (!change->new.mode || S_ISDIR(change->old.mode) != S_ISDIR(change->new.mode));
}

/* A directory comes before what it holds. */
struct hutch__changes {
    struct hutch__change *items;
    size_t count;
    size_t capacity;
};

void hutch__changes_clear(struct hutch__changes *changes);
#define HUTCH_AUTO_CHANGES(name)                                                                   \
    HUTCH_CLEANUP(hutch__changes_clear) struct hutch__changes name = { 0 }

/* Appends those at the volume's wanted paths, and the new directories on the way to them. With
 * `any_will_do` it stops at the first, and leaves that unread. */
int hutch__changes_scan(struct hutch__changes *changes, const struct hutch__volume *volume,
                        bool any_will_do, hutch_error **err);
/* After the last scan: pairs each added file with a deleted one of the same content. */
int hutch__changes_pair(struct hutch__changes *changes, hutch_error **err);
struct hutch__hex hutch__changes_digest(const struct hutch__changes *changes);
