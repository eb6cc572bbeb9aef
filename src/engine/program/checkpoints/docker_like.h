/* The part of a commit dialect that Docker and Podman have in common. */
#pragma once

#include "engine/program/checkpoints/dialect.h"
#include "engine/program/checkpoints/names.h"

/* These implement the members of `struct hutch__checkpoint_dialect` that have the same names. */
struct hutch__container_details hutch__docker_like_read_details(const json_t *element);
bool hutch__docker_like_read_volume(const json_t *mount, const char **name, const char **path);
json_t *hutch__docker_like_read_oci_image(const json_t *element, const struct hutch__spec *spec);

/* clang-format off */

#define HUTCH_DOCKER_LIKE_CHECKPOINTS                                                              \
    .list_snapshots = "images --format={{.Repository}}:{{.Tag}} " HUTCH_SNAPSHOT_REPOSITORY,       \
    .remove_image = "image rm --no-prune",                                                         \
    .can_rename = true,                                                                            \
    .finds_images_by_id = true,                                                                    \
    .read_details = hutch__docker_like_read_details,                                               \
    .read_volume = hutch__docker_like_read_volume,                                                 \
    .read_oci_image = hutch__docker_like_read_oci_image

/* clang-format on */
