/* Checks the embedded engine's prerequisites, for `hutch doctor`. */
#pragma once

#include "engine/engine.h"

void hutch__embedded_diagnose(const struct hutch__call *call, hutch_check_fn visit);
