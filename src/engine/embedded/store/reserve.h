/* A little disk space and a few inodes that are set aside. A sandbox can fill the disk, and it has
 * to start again before anyone can delete its files from inside. A start needs room for a few small
 * files. Both calls do what they can, and neither fails. */
#pragma once

#include "engine/engine.h"

/* Sets the space aside, if that is not done yet and the disk has plenty. */
void hutch__reserve_keep(const struct hutch__call *call);
void hutch__reserve_release_if_full(const struct hutch__call *call);
