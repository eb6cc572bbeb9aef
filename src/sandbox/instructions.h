/* What a model is told about its sandbox. */
#pragma once

#include "config/spec.h"

/* Says in a few words what a sandbox can reach. */
const char *hutch__network_summary(const struct hutch__network_spec *network);
