#pragma once

#include "engine/engine.h"

/* Fails with HUTCH_EUNAPPLIED unless the container is known to have no changes in review. */
int hutch__review_guard(const struct hutch__call *call, const struct hutch__container *container,
                        hutch_error **err);
