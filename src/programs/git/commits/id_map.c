#include "programs/git/commits/id_map.h"

#include <string.h>

static struct id_slot *find_slot(const struct id_map *map, const git_oid *id)
{
    /* An id is a hash already. */
    size_t index;
    memcpy(&index, id->id, sizeof(index));
    for (;; index++) {
        struct id_slot *slot = &map->slots[index & (map->capacity - 1)];
        if (!slot->value || git_oid_equal(&slot->id, id))
            return slot;
    }
}

const void *id_map_get(const struct id_map *map, const git_oid *id)
{
    return map->capacity ? find_slot(map, id)->value : NULL;
}

static bool grow(struct id_map *map)
{
    struct id_map larger = { .capacity = map->capacity ? map->capacity * 2 : 256 };
    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *find_slot(&larger, &map->slots[i].id) = map->slots[i];
    free(map->slots);
    map->slots = larger.slots;
    map->capacity = larger.capacity;
    return true;
}

bool id_map_put(struct id_map *map, const git_oid *id, const void *value)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct id_slot *slot = find_slot(map, id);
    if (!slot->value)
        map->count++;
    *slot = (struct id_slot){ *id, value };
    return true;
}

bool id_map_add(struct id_map *map, const git_oid *id)
{
    return id_map_put(map, id, "");
}

void id_map_clear(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){ 0 };
}
