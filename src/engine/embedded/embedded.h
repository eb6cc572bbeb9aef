/* The embedded engine runs a container over one overlay, with the guest as its init and no daemon.
 *
 * store/ keeps images, containers and checkpoints on disk, net/ gives a container its network, and
 * run/ starts and stops it. All three use identity.h, shim.h and liveness.h. */
#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_embedded;
