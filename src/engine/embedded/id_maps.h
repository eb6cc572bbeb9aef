/* Which of the caller's ids stand behind the ids in a container.
 *
 * The "outside" ids are those of the user namespace in which the shim prepares a container. For
 * root that is its own. For a normal user it is the one in which they are root (identity.h). */
#pragma once

#include "base/process/words.h"
#include "engine/embedded/identity.h"

enum { HUTCH_ID_EXTENTS_MAX = 24 };

struct hutch__id_extent {
    uint32_t inside;
    uint32_t outside;
    uint32_t count;
};

struct hutch__id_map {
    struct hutch__id_extent extents[HUTCH_ID_EXTENTS_MAX];
    size_t count;
};

struct hutch__id_maps {
    struct hutch__id_map users;
    struct hutch__id_map groups;
};

/* The maps of a container before any ids are exchanged. `ids` are the caller's subordinate ids. */
int hutch__id_maps_for_container(const struct hutch__identity *identity,
                                 const struct hutch__subordinate_ids *ids, const char *container_id,
                                 struct hutch__id_maps *out, hutch_error **err);
/* Returns maps in which the ids `one` lead where `other` led, and the reverse. */
struct hutch__id_maps hutch__id_maps_swap(const struct hutch__id_maps *maps, struct hutch__ids one,
                                          struct hutch__ids other);
/* Returns the maps for an idmapped mount on which the files of `owner` appear as those of `user` in
 * a container with `maps`, and the reverse. All other ids appear as they are on the disk. */
struct hutch__id_maps hutch__id_maps_for_volume(const struct hutch__id_maps *maps,
                                                struct hutch__ids owner, struct hutch__ids user);

/* Returns false if the id is not mapped. */
bool hutch__id_map_find(const struct hutch__id_map *map, uint32_t inside, uint32_t *outside);
/* These return the id inside that has the lowest or the highest id outside. */
uint32_t hutch__id_map_first(const struct hutch__id_map *map);
uint32_t hutch__id_map_last(const struct hutch__id_map *map);
/* Adds the shim's fields `uid_map` and `gid_map`. */
void hutch__id_maps_write_fields(const struct hutch__id_maps *maps, struct hutch__words *out);
