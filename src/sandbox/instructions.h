#pragma once

#include "engine/engine.h"

/* What a sandbox with these options can reach, in a few words. */
const char *hutch__network_summary(const struct hutch__engine *engine, const json_t *options);
