/* The guest's setup, which carries the environment past the runtime. */
#pragma once

#include "engine/engine.h"

/* Gives a file in memory. */
int hutch__setup_write(const struct hutch__container *container, uint32_t flags, int *fd,
                       hutch_error **err);
