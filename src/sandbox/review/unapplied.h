/* The steps that protect the changes in a sandbox's review volumes when the sandbox is deleted. */
#pragma once

#include "engine/engine.h"

/* Fails with HUTCH_EUNAPPLIED unless the container is known to have no unapplied changes. A
 * container that has gone, and has only a name, may have left some. Those that it has from a
 * checkpoint do not count while that still has them. The caller holds its lock. */
int hutch__refuse_if_unapplied(const struct hutch__call *call,
                               const struct hutch__container *container, hutch_error **err);
/* The same for a reset, which gives the sandbox the changes of its checkpoint again. */
int hutch__refuse_reset_if_unapplied(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err);
/* Rolls back or finishes an interrupted apply, before a sandbox is deleted with its changes. A
 * failure is only a warning. */
void hutch__recover_before_deletion(const struct hutch__call *call,
                                    const struct hutch__container *container);
