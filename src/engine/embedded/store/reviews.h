/* Where a container keeps its review volumes, and how they are mounted.
 *
 * Each volume is an overlay, and has a subdirectory in the container's directory. Besides the state
 * files of review/, that directory holds:
 *
 *   lower    a link to the project
 *   points   a second lower layer, with the mount points that lie inside the volume
 *   upper    the sandbox's changes
 *   work     the overlay's work directory */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/review_ops.h"

/* The directory of the volume at `target`, relative to the container's directory. */
struct hutch__path hutch__reviews_directory(const char *target);
/* Makes each volume's directory for a new container, which is still being built in `directory`. */
int hutch__reviews_make_directories(const struct hutch__call *call,
                                    const struct hutch__container *container, const char *directory,
                                    hutch_error **err);
/* Gets the volumes' layers ready to be mounted. It is called before each start. */
int hutch__reviews_prepare(const struct hutch__call *call, const struct hutch__container *container,
                           hutch_error **err);

extern const struct hutch__review_ops hutch__embedded_review;
