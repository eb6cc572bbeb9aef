/* The two small overlay layers that hutch generates in a container's directory.
 *
 * The base layer lies above the image, and holds /etc/hostname and /etc/hosts. For the `host` image
 * it has the usual directories and files of a root. host/layer.h then takes the image's place.
 *
 * A container that starts from a checkpoint also has a fork layer, unless the checkpoint's /etc is
 * a symbolic link. It lies above the checkpoint's layers (layers/stack.h), and repeats the two
 * files, because the checkpoint may have changed or deleted them.
 *
 * Each start writes /etc/resolv.conf into the fork layer if there is one, and otherwise into the
 * base layer. */
#pragma once

#include "engine/embedded/identity.h"
#include "engine/embedded/store/layout.h"

/* Cuts a container's name to a length that Linux allows for a host name. */
#define HUTCH_HOSTNAME_FORMAT "%.63s"

enum { HUTCH_HOST_IMAGE_PATHS_MAX = 32 };

/* In the next three functions, `directory` is where the container is being built. */

int hutch__base_layer_make(const struct hutch__spec *spec, const char *container_name,
                           const char *directory, hutch_error **err);
/* Does nothing unless the container starts from a checkpoint. */
int hutch__fork_layer_make(const struct hutch__call *call, const struct hutch__container *container,
                           const char *directory, hutch_error **err);
/* Makes the upper directory with which a container begins, and the directory on which the stage is
 * mounted. */
int hutch__upper_directory_make(const struct hutch__call *call,
                                const struct hutch__container *container,
                                const struct hutch__identity *identity, const char *directory,
                                hutch_error **err);
bool hutch__fork_layer_exists(const struct hutch__call *call, const char *container_name);
/* Writes what each start has to, as described above. `spec` is the container's. */
int hutch__generated_layers_update(const struct hutch__call *call, const char *container_name,
                                   const struct hutch__spec *spec, hutch_error **err);

/* Fills `paths` with the host paths that the `host` image shows, as this machine has them now, and
 * returns their number. The strings are static. */
size_t hutch__host_image_paths(const char *paths[HUTCH_HOST_IMAGE_PATHS_MAX]);
