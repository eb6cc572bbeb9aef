/* The lowest layer of the `host` image, which all of its containers share. It holds copies of the
 * settings of host/settings.h, and the mount points of the host's own paths. Making those for each
 * container would take a third of its start.
 *
 * A layer never changes, because containers may be running on it. Its name is the machine's boot id
 * and a hash of what it was made from, so a change on the host leads to a new one. The boot id
 * spares it a sync, and shows which layers nothing can be using any more. */
#pragma once

#include "engine/engine.h"

#define HUTCH_HOST_LAYERS_DIRECTORY "host"

struct hutch__host_layer {
    char name[80];
};

/* Gives the layer for the host as it is now, and makes it if it is missing. The container that is
 * to use it must exist already. Whoever deletes layers holds an exclusive flock on their directory.
 */
int hutch__host_layer_ensure(const struct hutch__call *call, struct hutch__host_layer *out,
                             hutch_error **err);
struct hutch__path hutch__host_layer_path(const struct hutch__call *call, const char *name);
