/* The mounts of a launch plan. They are made in two stages: the shim mounts the overlays and the
 * volumes in the container's directory, and the runner then mounts what the container sees.
 *
 * The runner is never given a volume's host path, which another sandbox could turn into a symbolic
 * link after it was checked. Instead, the shim opens each volume and mounts it on a staging point,
 * which is an empty file or directory in the container's directory. It does so in a mount namespace
 * of its own. The runner then mounts the staging point into the container. */
#pragma once

#include "engine/embedded/shim.h"

/* The mount point and the work directory of the root overlay, in the container's directory. */
#define HUTCH_ROOT_MOUNT_POINT "rootfs"
#define HUTCH_ROOT_WORK_DIRECTORY "work"

enum {
    HUTCH_MOUNT_FLAG_BIND = 1 << 0, /* a private bind, with the mounts below its source */
    HUTCH_MOUNT_FLAG_NOSUID = 1 << 1,
    HUTCH_MOUNT_FLAG_NODEV = 1 << 2,
    HUTCH_MOUNT_FLAG_NOEXEC = 1 << 3,
    HUTCH_MOUNT_FLAG_STRICTATIME = 1 << 4,
    HUTCH_MOUNT_FLAG_READ_ONLY = 1 << 5,
    HUTCH_MOUNT_FLAG_READ_ONLY_BELOW = 1 << 6, /* the mounts below the target are read-only too */
};

struct hutch__planned_mount {
    const char *target;
    const char *type;
    char *source; /* a relative path starts at the container's directory */
    unsigned flags;
    char data[48]; /* the file system's own options, such as "mode=1777,size=25%" */
};

struct hutch__mount_plan {
    struct hutch__shim_mounts staged;    /* what the shim mounts */
    struct hutch__planned_mount *inside; /* what the runner mounts, in that order */
    size_t inside_count;
};

/* What a container's mounts depend on. A plan points into `container` and `spec`. */
struct hutch__mount_inputs {
    const struct hutch__call *call;
    const struct hutch__container *container;
    const struct hutch__spec *spec;
    const struct hutch__identity *identity;
    bool has_cgroup;
    bool is_volatile; /* the root gets overlayfs's option `volatile`, which skips every sync */
};

/* Fails if the mounts of `call->spec` cannot be made. It runs before the container is created. */
int hutch__mounts_check(const struct hutch__call *call, hutch_error **err);
/* The caller must clear `out`, even after a failure. */
int hutch__mount_plan_init(struct hutch__mount_plan *out, const struct hutch__mount_inputs *inputs,
                           hutch_error **err);
void hutch__mount_plan_clear(struct hutch__mount_plan *plan);
/* Creates the staging point of each volume in `directory`, which is the container's directory. */
int hutch__mounts_make_staging_points(const struct hutch__mount_plan *plan, const char *directory,
                                      hutch_error **err);
