/* The Apple engine, which drives Apple's program `container`, 1.0 or later, through the shared
 * driver. Each container is a virtual machine of its own. */
#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_apple;
