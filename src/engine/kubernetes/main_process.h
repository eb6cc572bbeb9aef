/* A pod's main process: what it runs, and what to run instead if it does not stay up.
 *
 * hutch cannot read an image's config on a cluster, so it does not know whether the image has an
 * entrypoint or a `sleep`. With the default command it therefore tries the ordinary way first, and
 * learns from how that ends. */
#pragma once

#include "engine/engine.h"

/* Returns the members "command", "args" and "workingDir" of a new pod's container, as far as it has
 * them, or NULL if memory runs out. */
json_t *hutch__kube_main_process(const struct hutch__spec *spec);

/* Looks for another main process for a pod whose own has exited or could not be started. If there
 * is one, *patch gets the change to the StatefulSet's pod template, and `warning` gets any message
 * for the caller. Otherwise *patch stays NULL. */
int hutch__kube_replace_main_process(const struct hutch__call *call,
                                     const struct hutch__container *container, json_t **patch,
                                     struct hutch__buf *warning, hutch_error **err);
