/* The top layer of a sandbox that starts from a checkpoint. The checkpoint lies above the base
 * layer, so the files of /etc that hutch generates are put here, where nothing that the parent did
 * to its own can hide them. */
#pragma once

#include "engine/engine.h"

#define HUTCH_FORK_LAYER "fork"

/* `directory` is the container's, and `container` is the content of its container.json. Does
 * nothing unless that names a checkpoint's layer. */
int hutch__fork_layer_make(const struct hutch__call *call, const char *directory,
                           const json_t *container, hutch_error **err);
bool hutch__fork_layer_exists(const struct hutch__call *call, const char *container_name);
