/* The step that puts a volume on the stage (stage.h). */
#pragma once

#include "programs/shim/step.h"

/* Bind-mounts a volume, with the mounts below it. The source's path is resolved only once, so a
 * symbolic link that replaces a part of it is either refused or has no effect. If the volume
 * holds hutch's state, an empty directory covers that, and its parents cannot be renamed. */
void stage_volume(const struct step *step);
