/* The stage is a tmpfs, in a mount namespace that the host does not see, which holds all that a
 * container gets from the host. The shim fills it with its own privileges. The container's mount
 * namespace is then a copy that belongs to a less privileged user namespace, so the kernel locks
 * each mount's flags: not even SYS_ADMIN in the container can make a read-only volume writable. */
#pragma once

#include <stdbool.h>

#include "programs/shim/step.h"

#define STAGE_ID_MAPPING_REMEDY                                                                    \
    "move it to ext4, xfs or btrfs, or run hutch as a normal user, who needs none"

/* After this, no mount or unmount of this process reaches the host. */
void enter_mount_namespace(void);

void make_stage(const struct step *step);
void stage_own_directory(const struct step *step);
void stage_device(const struct step *step);
void publish_stage(const struct step *step);
/* Makes the stage the working directory, after its last mount. */
void enter_stage(void);

/* Makes an empty directory on the stage, and returns a descriptor of it. */
int stage_make_directory(const char *name);
/* Attaches a tree of kernel.h under a new name. It returns false and sets errno if it fails. */
bool stage_attach(int tree, const char *name);
/* Returns a new descriptor of the user namespace with which the step's mounts are to be idmapped,
 * or -1 if they are not to be. */
int stage_id_mapping(const struct step *step);
/* The first has this process create files as the container's root, and the second undoes that. */
void stage_act_as_container_root(void);
void stage_act_as_caller(void);
