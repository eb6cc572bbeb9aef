/* The list of the engines in this build, and choosing one of them for a spec. */
#pragma once

#include "engine/engine.h"

/* Returns NULL if `index` is past the last engine. */
const struct hutch__engine *hutch__engine_at(size_t index);
/* Finds the engine that the spec names, or else the platform's default. It fails if the spec sets
 * an option that this engine does not support. */
int hutch__engine_choose(const struct hutch__spec *spec, const struct hutch__engine **out,
                         hutch_error **err);
