#include "engine/embedded/id_maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

/* A container of the host's root gets its ids from the upper half of the 32-bit range, which
 * neither accounts, subordinate ids, directory services nor systemd use.
 *
 * Its usual ids are a block that its own id selects, so that it seldom shares the kernel's limits
 * for one user with another container. Isolation does not rest on that, but on the namespaces. All
 * containers share one range for the rare higher ids. */
#define BLOCK_SIZE UINT32_C(0x10000)
#define FIRST_BLOCK UINT32_C(0x80000000)
#define BLOCK_COUNT 4096
#define SHARED_RANGE_OFFSET UINT32_C(0x90000000)
#define HIGHEST_ID UINT32_C(0x6ffffffe)

enum {
    /* An exchange of two ids adds at most this many extents, and a volume's map needs two. */
    EXTENTS_PER_SWAP = 4,
    OWN_EXTENTS_MAX = HUTCH_ID_EXTENTS_MAX - 2 * EXTENTS_PER_SWAP,
    MAP_FILE_MAX_BYTES = 16 << 10,
};

static void add_extent(struct hutch__id_map *map, uint32_t inside, uint32_t outside, uint32_t count)
{
    if (count)
        map->extents[map->count++] = (struct hutch__id_extent){ inside, outside, count };
}

static struct hutch__id_map map_for_host_root(const char *container_id)
{
    char digits[9];
    snprintf(digits, sizeof(digits), "%s", container_id);
    uint32_t block = (uint32_t)(strtoul(digits, NULL, 16) % BLOCK_COUNT);
    struct hutch__id_map map = { 0 };
    add_extent(&map, 0, FIRST_BLOCK + block * BLOCK_SIZE, BLOCK_SIZE);
    add_extent(&map, BLOCK_SIZE, SHARED_RANGE_OFFSET + BLOCK_SIZE, HIGHEST_ID + 1 - BLOCK_SIZE);
    return map;
}

static struct hutch__id_map map_for_normal_user(const struct hutch__id_range *range,
                                                bool has_one_id)
{
    struct hutch__id_map map = { 0 };
    add_extent(&map, 0, 0, 1);
    if (!has_one_id)
        add_extent(&map, 1, 1, (uint32_t)strtoul(range->count, NULL, 10));
    return map;
}

/* Root of a user namespace passes all of its ids on unchanged. */
static int read_own_map(const char *path, struct hutch__id_map *out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__file_read(path, MAP_FILE_MAX_BYTES, &text, err));
    for (char *rest = text.data; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        uint32_t first = (uint32_t)strtoul(line, &line, 10);
        strtoul(line, &line, 10);
        if (out->count == OWN_EXTENTS_MAX)
            return hutch__fail(err, HUTCH_ELIMIT,
                               "'%s' has more than %d lines; run hutch in a simpler user namespace",
                               path, OWN_EXTENTS_MAX);
        add_extent(out, first, first, (uint32_t)strtoul(line, NULL, 10));
    }
    return 0;
}

int hutch__id_maps_for_container(const struct hutch__identity *identity,
                                 const struct hutch__subordinate_ids *ids, const char *container_id,
                                 struct hutch__id_maps *out, hutch_error **err)
{
    *out = (struct hutch__id_maps){ 0 };
    if (identity->is_host_root) {
        out->users = map_for_host_root(container_id);
        out->groups = out->users;
        return 0;
    }
    if (identity->is_rootless) {
        out->users = map_for_normal_user(&ids->users, ids->has_one_id);
        out->groups = map_for_normal_user(&ids->groups, ids->has_one_id);
        return 0;
    }
    HUTCH_TRY(read_own_map("/proc/self/uid_map", &out->users, err));
    return read_own_map("/proc/self/gid_map", &out->groups, err);
}

static bool contains(const struct hutch__id_extent *extent, uint32_t inside)
{
    return inside >= extent->inside && inside - extent->inside < extent->count;
}

bool hutch__id_map_find(const struct hutch__id_map *map, uint32_t inside, uint32_t *outside)
{
    for (size_t i = 0; i < map->count; i++) {
        if (contains(&map->extents[i], inside)) {
            *outside = map->extents[i].outside + (inside - map->extents[i].inside);
            return true;
        }
    }
    return false;
}

static struct hutch__id_map without(const struct hutch__id_map *map, uint32_t id)
{
    struct hutch__id_map rest = { 0 };
    for (size_t i = 0; i < map->count; i++) {
        const struct hutch__id_extent *extent = &map->extents[i];
        uint32_t before = contains(extent, id) ? id - extent->inside : extent->count;
        add_extent(&rest, extent->inside, extent->outside, before);
        if (before < extent->count)
            add_extent(&rest, id + 1, extent->outside + before + 1, extent->count - before - 1);
    }
    return rest;
}

static struct hutch__id_map swap(const struct hutch__id_map *map, uint32_t one, uint32_t other)
{
    if (one == other)
        return *map;
    struct hutch__id_map swapped = without(map, one);
    swapped = without(&swapped, other);
    uint32_t outside;
    if (hutch__id_map_find(map, other, &outside))
        add_extent(&swapped, one, outside, 1);
    if (hutch__id_map_find(map, one, &outside))
        add_extent(&swapped, other, outside, 1);
    return swapped;
}

struct hutch__id_maps hutch__id_maps_swap(const struct hutch__id_maps *maps, struct hutch__ids one,
                                          struct hutch__ids other)
{
    return (struct hutch__id_maps){ .users = swap(&maps->users, one.uid, other.uid),
                                    .groups = swap(&maps->groups, one.gid, other.gid) };
}

/* If the container has no id like the owner's, the files of `user` get its last id instead. They
 * must have some id, since those of root include an overlay's work directory. */
static struct hutch__id_map map_for_volume(const struct hutch__id_map *map, uint32_t owner,
                                           uint32_t user)
{
    uint32_t outside;
    if (hutch__id_map_find(map, owner, &outside))
        return swap(map, owner, user);
    uint32_t last = hutch__id_map_last(map);
    struct hutch__id_map with_user_last = swap(map, last, user);
    return swap(&with_user_last, owner, last);
}

struct hutch__id_maps hutch__id_maps_for_volume(const struct hutch__id_maps *maps,
                                                struct hutch__ids owner, struct hutch__ids user)
{
    return (struct hutch__id_maps){ .users = map_for_volume(&maps->users, owner.uid, user.uid),
                                    .groups = map_for_volume(&maps->groups, owner.gid, user.gid) };
}

uint32_t hutch__id_map_first(const struct hutch__id_map *map)
{
    const struct hutch__id_extent *lowest = &map->extents[0];
    for (size_t i = 1; i < map->count; i++)
        if (map->extents[i].outside < lowest->outside)
            lowest = &map->extents[i];
    return lowest->inside;
}

uint32_t hutch__id_map_last(const struct hutch__id_map *map)
{
    const struct hutch__id_extent *highest = &map->extents[0];
    for (size_t i = 1; i < map->count; i++)
        if (map->extents[i].outside > highest->outside)
            highest = &map->extents[i];
    return highest->inside + highest->count - 1;
}

static void write_field(const char *name, const struct hutch__id_map *map, struct hutch__words *out)
{
    char text[HUTCH_ID_EXTENTS_MAX * sizeof("4294967295 4294967295 4294967295\n")] = "";
    for (size_t i = 0; i < map->count; i++) {
        const struct hutch__id_extent *extent = &map->extents[i];
        size_t length = strlen(text);
        snprintf(text + length, sizeof(text) - length, "%" PRIu32 " %" PRIu32 " %" PRIu32 "\n",
                 extent->inside, extent->outside, extent->count);
    }
    hutch__words_add(out, "%s=%s", name, text);
}

void hutch__id_maps_write_fields(const struct hutch__id_maps *maps, struct hutch__words *out)
{
    write_field("uid_map", &maps->users, out);
    write_field("gid_map", &maps->groups, out);
}
