/* Resetting a container on Apple, Docker and Podman, which means replacing it with a new one.
 *
 * Only the container has the values of its variables, so it is not deleted until a copy of it
 * exists, which is called the spare. The spare is then renamed. Apple's program cannot do that, so
 * there a third container is made from the spare.
 *
 * A marker in HUTCH_HOME/ENGINE/resets says that this is under way. Whoever looks for the container
 * and finds the marker waits for the reset. One that was killed is then finished if the old
 * container is gone, and otherwise given up. */
#pragma once

#include "engine/engine.h"

/* These implement `check_reset` and `reset` of engine/engine.h. */
int hutch__program_check_reset(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err);
int hutch__program_reset(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err);

/* Makes sure that no reset of the named container is half done. *was_needed says whether one was.
 */
int hutch__reset_settle(const struct hutch__call *call, const char *container_name,
                        bool *was_needed, hutch_error **err);
/* The same for every container. It goes on after a failure, and does not report it. */
int hutch__reset_settle_all(const struct hutch__call *call, hutch_error **err);
/* Deletes the spares that an engine created after their reset had been given up. */
int hutch__reset_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
