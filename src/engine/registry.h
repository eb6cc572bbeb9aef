/* The list of the engines in this build, and choosing one of them for a spec. */
#pragma once

#include "engine/engine.h"

/* Returns NULL if `index` is past the last engine. */
const struct hutch__engine *hutch__engine_at(size_t index);
/* Finds the spec's engine, or the platform's default, and refuses the first option that this engine
 * cannot honour. */
int hutch__engine_choose(const struct hutch__spec *spec, const struct hutch__engine **out,
                         hutch_error **err);
