#pragma once

#include "sandbox/sandbox.h"

/* The options of a sandbox that exists: the defaults, then the container's, then its record's. */
json_t *hutch__options_of(const struct hutch__call *call, const struct hutch__container *container,
                          const char *id);
