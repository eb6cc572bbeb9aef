/* What a save makes on the way to a snapshot, and has to delete afterwards: a directory for
 * archives, the image that the engine committed, and a container of that image.
 *
 * Each save has a random id and a lock of that name. Whatever has an id whose lock is free belongs
 * to a save that has ended. */
#pragma once

#include "base/file.h"
#include "engine/program/checkpoints/names.h"

struct hutch__draft_parts {
    struct hutch__hex key; /* of the state directory */
    struct hutch__hex id;
    struct hutch__lock lock;
    bool may_have_image;
    bool may_have_container;
};

/* Chooses an id, takes its lock, and makes its directory. */
int hutch__draft_parts_begin(const struct hutch__call *call, struct hutch__draft_parts *out,
                             hutch_error **err);
/* Takes the lock of the id that `draft` has, unless its save is still under way. */
int hutch__draft_parts_claim(const struct hutch__call *call, struct hutch__draft_parts *draft,
                             hutch_error **err);
/* Deletes the parts. The directory goes last, so that it tells of any that are left. */
int hutch__draft_parts_delete(const struct hutch__call *call,
                              const struct hutch__draft_parts *draft, hutch_error **err);
void hutch__draft_parts_clear(struct hutch__draft_parts *draft);

struct hutch__path hutch__draft_file(const struct hutch__call *call,
                                     const struct hutch__draft_parts *draft, const char *name);
struct hutch__own_name hutch__draft_container(const struct hutch__draft_parts *draft);
/* Lists the ids that have a directory. */
int hutch__draft_ids(const struct hutch__call *call, struct hutch__listing *out, hutch_error **err);
