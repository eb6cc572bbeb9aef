/* Making a copy of a project look as an overlay of that project does, by playing the overlay's
 * upper directory onto it. The upper directory, or "layer", stays as it is, and may be in use. */
#pragma once

#include "base/process/words.h"
#include "overlay/baseline.h"

struct hutch__replay {
    /* These three are descriptors of directories. */
    int layer;
    int copy;
    int project;
    const char *xattr_prefix;
    const struct hutch__overlay_baseline *baseline;
    const hutch_cancel *cancel;
};

/* Appends to `contested` each path that the layer changes and that the host has changed since the
 * baseline. The copy may share files with the layer afterwards, as hard links.
 * A lack of permission is HUTCH_EDENIED. */
int hutch__overlay_replay(const struct hutch__replay *replay, struct hutch__words *contested,
                          hutch_error **err);
