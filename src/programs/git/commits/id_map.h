/* A hash table whose keys are object ids. */
#pragma once

#include <git2.h>
#include <stdbool.h>

#include "base/cleanup.h"

struct id_slot {
    git_oid id;
    const void *value; /* NULL in an empty slot */
};

struct id_map {
    struct id_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* Returns NULL if the id is absent. */
const void *id_map_get(const struct id_map *map, const git_oid *id);
/* `value` must not be NULL. It returns false if memory runs out. */
bool id_map_put(struct id_map *map, const git_oid *id, const void *value);
/* Puts in an id whose value is of no interest. */
bool id_map_add(struct id_map *map, const git_oid *id);
void id_map_clear(struct id_map *map);
#define AUTO_ID_MAP(name) HUTCH_CLEANUP(id_map_clear) struct id_map name = { 0 }
