/* The names of the images and containers that hutch makes for checkpoints and resets.
 *
 * Several state directories may share an engine. So each name has the key of the one that made it,
 * and hutch deletes only what has its own key. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"
#include "state/checkpoint_files.h"

/* No host can have a name in the domain "invalid", so nothing can be pulled in a snapshot's place.
 */
#define HUTCH_SNAPSHOT_REPOSITORY "hutch.invalid/snapshots"

enum { HUTCH_NAME_PART_DIGITS = 16 };

struct hutch__own_name {
    char text[128];
};

/* Gives the key of the call's state directory. It is empty if none has been made yet. */
int hutch__home_key_read(const struct hutch__call *call, struct hutch__hex *out, hutch_error **err);
int hutch__home_key_ensure(const struct hutch__call *call, struct hutch__hex *out,
                           hutch_error **err);

/* The image that is a snapshot, and the one that the engine's commit makes on the way to it. */
struct hutch__own_name hutch__snapshot_name(const struct hutch__hex *key, const char *id);
struct hutch__own_name hutch__draft_name(const struct hutch__hex *key, const char *id);
/* Whether the image is one of those two, of any state directory. `name` may be NULL. */
bool hutch__is_snapshot_name(const char *name);
/* Gives the id in such a name, and returns false unless the name has that key. */
bool hutch__snapshot_id(const struct hutch__hex *key, const char *name, struct hutch__hex *out);

/* The member of a checkpoint's file that has the name of its snapshot. */
#define HUTCH_SNAPSHOT_MEMBER "snapshot"

static inline const char *hutch__checkpoint_snapshot(const struct hutch__checkpoint *checkpoint)
{
    return hutch__json_string(checkpoint->document, HUTCH_SNAPSHOT_MEMBER);
}

/* The container that stands ready to replace the named one during a reset. */
struct hutch__own_name hutch__spare_name(const struct hutch__hex *key, const char *container_name);
/* Whether the container is a spare. If `key` is not NULL, it must also have that key. */
bool hutch__is_spare_name(const struct hutch__hex *key, const char *name);
