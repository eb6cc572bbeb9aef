/* The embedded engine runs containers without a daemon. Each has an overlayfs mount as its root,
 * and the guest as its PID 1.
 *
 * store/ keeps images, containers and checkpoints on disk, net/ gives a container its network, and
 * run/ starts and stops it. All three use identity.h, shim.h and liveness.h. */
#pragma once

#include "engine/engine.h"

extern const struct hutch__engine hutch__engine_embedded;
