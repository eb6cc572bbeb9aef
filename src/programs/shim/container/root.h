/* The steps that build a container's root, and make it the process's root.
 *
 * The image is untrusted, and so is what commands left in it before a restart. So every path in it
 * is opened beneath a descriptor of the root, where a link cannot lead out, and each mount is then
 * made on the descriptor that this gave. */
#pragma once

#include "programs/shim/step.h"

/* This comes before the steps, in the container's own mount namespace, with the stage as the
 * working directory. */
void open_root(void);

void mount_in_root(const struct step *step);
void link_in_root(const struct step *step);
void protect_paths(const struct step *step);
void seal_mount(const struct step *step);
void pivot_to_root(const struct step *step);
