/* The image cache: one unpacked tree per digest, and names that lead to them. */
#pragma once

#include "engine/engine.h"

/* An image that cannot be removed while this is held. */
struct hutch__image {
    json_t *document; /* image.json: digest, size, pulledAt, config, and its platform */
    int lock;
};

void hutch__image_clear(struct hutch__image *image);
#define HUTCH_AUTO_IMAGE(name)                                                                     \
    HUTCH_CLEANUP(hutch__image_clear) struct hutch__image name = { .lock = -1 }

/* Fetches only what is not cached, or is a local image whose file has changed. */
int hutch__images_hold(const struct hutch__call *call, const char *reference,
                       struct hutch__image *out, hutch_error **err);
/* Fetches nothing. */
int hutch__images_hold_digest(const struct hutch__call *call, const char *digest,
                              struct hutch__image *out, hutch_error **err);
int hutch__images_prefetch(const struct hutch__call *call, hutch_error **err);
int hutch__images_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err);
int hutch__images_list(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err);
int hutch__images_remove(const struct hutch__call *call, const char *reference, hutch_error **err);
int hutch__images_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
