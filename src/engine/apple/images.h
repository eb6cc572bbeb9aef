/* Images on Apple's engine: which platform of an image is used, and how it is pulled.
 *
 * The program stores an image as an index of which only some platforms may be present. `run` pulls
 * a missing one silently, and before version 1.6.1 it refuses an image that is not built for the
 * Mac's own CPU. So hutch chooses the platform itself, pulls it, and names it to `run`. */
#pragma once

#include "engine/program/driver/images.h"

extern const struct hutch__image_operations hutch__apple_images;

/* These implement the members of `struct hutch__dialect` that have the same names. */
void hutch__apple_read_image(const json_t *element, const char *reference, hutch_image_fn visit,
                             void *user_data);
const json_t *hutch__apple_read_image_config(const json_t *element, const struct hutch__spec *spec);
void hutch__apple_add_pull_flags(struct hutch__words *words, const struct hutch__spec *spec);

/* Returns the element of the image's "variants" that a container of this spec uses, or NULL. */
const json_t *hutch__apple_choose_variant(const json_t *element, const struct hutch__spec *spec);
/* Adds the flags of `run` that choose the platform. */
void hutch__apple_add_run_platform(struct hutch__run_command *command);
