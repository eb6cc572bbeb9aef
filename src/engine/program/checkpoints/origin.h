/* What a container was created from: its options, its variables and its base image. */
#pragma once

#include "engine/program/checkpoints/dialect.h"

struct hutch__origin {
    struct hutch__container container;
    struct hutch__container_details details;
    /* The options of the manifest, with no variables. Its image is a name or an id by which the
     * engine finds the very image that the container was created from. */
    struct hutch__spec *spec;
    json_t *image; /* that image's element of `image inspect` */
    const json_t *image_config;
    /* These hold what the members above point to. */
    json_t *element;
    char *platform;
    char *image_name;
};

/* Fails if hutch did not create the named container, or if the engine no longer has its image. */
int hutch__origin_read(const struct hutch__call *call, const char *name, struct hutch__origin *out,
                       hutch_error **err);
void hutch__origin_clear(struct hutch__origin *origin);
#define HUTCH_AUTO_ORIGIN(name) HUTCH_CLEANUP(hutch__origin_clear) struct hutch__origin name = { 0 }

/* Returns the path of a volume that the engine made for this container alone, or NULL. Such a
 * volume comes either from a VOLUME of the image, or from an entry of `mounts` without a source. */
const char *hutch__origin_image_volume(const struct hutch__call *call,
                                       const struct hutch__origin *origin);
const char *hutch__origin_unnamed_mount(const struct hutch__call *call,
                                        const struct hutch__origin *origin);
