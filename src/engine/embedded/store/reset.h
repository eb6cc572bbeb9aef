/* Giving a container the files that it was created with. */
#pragma once

#include "engine/engine.h"

/* This implements `reset` of struct hutch__engine. */
int hutch__embedded_reset(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err);
