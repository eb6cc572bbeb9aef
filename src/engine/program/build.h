/* Building a Dockerfile with the `build` command of an engine's program. */
#pragma once

#include "engine/engine.h"

/* This implements `build_image` of `struct hutch__engine`. */
int hutch__program_build(const struct hutch__call *call, const struct hutch__build_request *request,
                         hutch_error **err);
