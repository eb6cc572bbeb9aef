/* Building a Dockerfile with buildah. */
#pragma once

#include "engine/engine.h"

/* This implements `build_image` of `struct hutch__engine`. */
int hutch__embedded_build(const struct hutch__call *call,
                          const struct hutch__build_request *request, hutch_error **err);
/* Fails, with the remedy, if this machine or this user lacks something that every build needs. */
int hutch__embedded_build_check(const struct hutch__call *call, hutch_error **err);
