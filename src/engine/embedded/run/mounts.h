/* The mounts of a launch plan. They are made in two stages: the shim prepares the overlays and the
 * volumes (stage.h), and the runner then mounts what the container sees. */
#pragma once

#include "engine/embedded/run/stage.h"
#include "wire/shim.h"

struct hutch__planned_mount {
    const char *target;
    const char *type;
    char *source;   /* of a bind, a relative one is a name on the stage */
    unsigned flags; /* the HUTCH_MOUNT_FLAG_ bits of wire/shim.h */
    char data[48];  /* the file system's own options, such as "mode=1777,size=25%" */
};

struct hutch__mount_plan {
    struct hutch__stage stage;
    struct hutch__planned_mount *inside; /* what the runner mounts, in that order */
    size_t inside_count;
};

/* Fails if the mounts of `call->spec` cannot be made. It runs before the container is created. */
int hutch__mounts_check(const struct hutch__call *call, hutch_error **err);
/* The plan points into `inputs->spec`. The caller must clear `out`, even after a failure. */
int hutch__mount_plan_init(struct hutch__mount_plan *out, const struct hutch__mount_inputs *inputs,
                           hutch_error **err);
void hutch__mount_plan_clear(struct hutch__mount_plan *plan);
