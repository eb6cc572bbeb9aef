#pragma once

#include "engine/engine.h"

/* Fails with HUTCH_EUNAPPLIED unless the container is known to have no changes in review. */
int hutch__review_guard(const struct hutch__call *call, const struct hutch__container *container,
                        hutch_error **err);
/* Before a sandbox is deleted with its changes: rolls back its interrupted apply, if it can. */
void hutch__review_abandon(const struct hutch__call *call,
                           const struct hutch__container *container);
