/* Published ports. slirp4netns listens on each, and relays its connections into the sandbox. */
#pragma once

#include "engine/engine.h"

/* Fails if a port could not be published now. */
int hutch__ports_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                       hutch_error **err);
/* Asks slirp4netns to forward each port. `directory` is the container's directory, and its network
 * must be ready. */
int hutch__ports_publish(const struct hutch__call *call, const char *directory,
                         const struct hutch__network_spec *network, hutch_error **err);
