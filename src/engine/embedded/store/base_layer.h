/* The small layer that hutch generates above an image. For the `host` image it is the whole root
 * but for the host's own parts, which are mounted read-only over it. */
#pragma once

#include "base/json.h"

/* `container` is the content of container.json. */
int hutch__base_layer_make(const char *directory, const json_t *container, hutch_error **err);
/* Makes a layer with only the /etc/hostname and /etc/hosts of the container `name`. */
int hutch__base_layer_write_names(const char *directory, const char *name, hutch_error **err);
/* Appends the host paths that the `host` image shows, as this machine has them now. */
int hutch__host_image_parts(json_t *paths);

/* The longest that Linux allows is 64. */
#define HUTCH_HOSTNAME_FORMAT "%.63s"
