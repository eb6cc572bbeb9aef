/* Making a snapshot of a container: an image with the container's files, and the config of the
 * image that it was created from.
 *
 * An engine's commit copies the container's variables, labels and command into the image, and no
 * flag takes them out again. So on Docker and Podman that image is only a draft. hutch loads a
 * second image with the same layers and a clean config, which copies no file, and deletes the
 * draft. Apple's commit is an export that it then loads, so there hutch takes those two steps
 * itself. It does the same with a draft that has too many layers, or whose layers the engine does
 * not share. */
#pragma once

#include "engine/program/checkpoints/draft.h"

/* Makes the snapshot that has the draft's id, and gives the disk space that it adds. The caller
 * deletes the draft's parts, also after a failure. */
int hutch__capture_snapshot(const struct hutch__call *call,
                            const struct hutch__container *container,
                            struct hutch__draft_parts *draft, uint64_t *size_bytes,
                            hutch_error **err);
