/* The Podman engine, which drives the program `podman` through the shared driver. */
#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_podman;
