/* Carrying over the unapplied changes of hutch 0.1.0, which kept each review volume as an overlay.
 *
 * As long as the overlays exist, they alone count, and any clones are left from an earlier attempt.
 * A conversion makes new clones, plays the overlays onto them, and waits until that is on the disk.
 * Only then does it delete the overlays, so it can be killed at any moment.
 *
 * A running sandbox goes on writing to its overlays. They are then kept, and the clones serve only
 * the call that has made them, which must not write to them. */
#pragma once

#include "engine/review_ops.h"

/* The review must have overlays, and the caller holds the container's lock. It leaves the review
 * open. */
int hutch__conversion_run(const struct hutch__call *call, const struct hutch__container *container,
                          struct hutch__review *review, hutch_error **err);
/* Deletes the overlays that a conversion has left because it was killed between two of them. The
 * review must have its clones. */
int hutch__conversion_finish(const struct hutch__call *call, const struct hutch__review *review,
                             hutch_error **err);
