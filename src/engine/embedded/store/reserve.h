/* The reserve is a little disk space and a few inodes that are set aside.
 *
 * A sandbox can fill the disk, and has to start again before anyone can delete its files from
 * inside. A start needs room for a few small files, so the reserve is then released. Both functions
 * are best effort, and report no errors. */
#pragma once

#include "engine/engine.h"

/* Sets the space aside, if that is not done yet and the disk has plenty. */
void hutch__reserve_ensure(const struct hutch__call *call);
/* Gives the space back if the disk is full, or nearly so. */
void hutch__reserve_release_if_full(const struct hutch__call *call);
