#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_kubernetes;
