/* The embedded engine: an OCI runtime over one overlay, with the guest as init and no daemon. */
#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_embedded;

void hutch__embedded_diagnose(const struct hutch__call *call, hutch_check_fn visit);
