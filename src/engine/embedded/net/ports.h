/* Published ports, on which slirp4netns listens. */
#pragma once

#include "engine/engine.h"

/* Fails if a port cannot be had now. */
int hutch__ports_check(const struct hutch__call *call, const json_t *config, hutch_error **err);
/* `directory` is that of a container whose network is ready. */
int hutch__ports_publish(const struct hutch__call *call, const char *directory,
                         const json_t *config, hutch_error **err);
