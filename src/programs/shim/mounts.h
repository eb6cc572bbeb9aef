/* The steps that mount a container's root and volumes, in a mount namespace that the host does not
 * see. The runtime inherits that namespace. */
#pragma once

#include "programs/shim/step.h"

/* After this, no mount or unmount of this process reaches the host. */
void enter_mount_namespace(void);

void mount_root(const struct step *step);
void mount_review(const struct step *step);
/* Bind-mounts a volume, with the mounts below it. The source's path is resolved only once, so a
 * symbolic link that replaces a part of it is either refused or has no effect. If the volume
 * holds hutch's state, an empty directory covers that, and its parents cannot be renamed. */
void mount_volume(const struct step *step);
