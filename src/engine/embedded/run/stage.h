/* The first half of a launch plan's mounts: what the shim puts on the stage of wire/shim.h, with
 * the caller's privileges. The runner then mounts those into the container (mounts.h).
 *
 * A runner is never given a volume's host path, which another sandbox could turn into a symbolic
 * link after it was checked. The shim opens each volume, and stages the descriptor.
 *
 * The shim takes these steps for either runner, so the plan holds them in the shim's own words. */
#pragma once

#include "engine/embedded/id_maps.h"
#include "engine/engine.h"

#define HUTCH_ROOT_WORK_DIRECTORY "work"

/* What a container's mounts depend on. */
struct hutch__mount_inputs {
    const struct hutch__call *call;
    const struct hutch__container *container;
    const struct hutch__spec *spec;
    const struct hutch__identity *identity;
    const char *host_layer; /* see store/host/layer.h */
    const struct hutch__id_maps *id_maps;
    struct hutch__ids swapped_ids; /* see store/swapped_layers.h */
    bool has_cgroup;
    bool is_volatile; /* the root gets overlayfs's option `volatile`, which skips every sync */
};

struct hutch__stage {
    struct hutch__words steps;
    size_t count;
};

struct hutch__staged_name {
    char text[32];
};

/* If memory runs out in one of these functions, `stage->steps` records that. */

/* Makes the stage, with the container's root on it. */
void hutch__stage_begin(struct hutch__stage *stage, const struct hutch__mount_inputs *inputs);
/* `mount` is a bind mount or a review volume. */
struct hutch__staged_name hutch__stage_volume(struct hutch__stage *stage,
                                              const struct hutch__mount_inputs *inputs,
                                              const struct hutch__mount *mount);
struct hutch__staged_name hutch__stage_own_directory(struct hutch__stage *stage, const char *path);
struct hutch__staged_name hutch__stage_device(struct hutch__stage *stage, const char *path);
