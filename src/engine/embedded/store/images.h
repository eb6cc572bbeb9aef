/* The image cache, which has one unpacked tree for each digest. image_names.h finds the digest of a
 * reference, fetch.h fills the cache, and collection.h removes from it. */
#pragma once

#include "engine/engine.h"

/* A hold on a cached image, which keeps anyone else from removing it. */
struct hutch__image {
    json_t *document; /* image.json: digest, size, pulledAt, config, and the platform */
    int lock;         /* the image's directory, with a flock on it */
};

void hutch__image_clear(struct hutch__image *image);
#define HUTCH_AUTO_IMAGE(name)                                                                     \
    HUTCH_CLEANUP(hutch__image_clear) struct hutch__image name = { .lock = -1 }

/* hutch__images_hold() and hutch__images_hold_digest() take a hold on an image for a new container.
 * They fail if the image could not run on this machine. */

/* Fetches the image if it is not cached, or if it is a local image whose file has changed. */
int hutch__images_hold(const struct hutch__call *call, const char *reference,
                       struct hutch__image *out, hutch_error **err);
/* Never fetches the image, and fails if it is not cached. */
int hutch__images_hold_digest(const struct hutch__call *call, const char *digest,
                              struct hutch__image *out, hutch_error **err);
/* Takes a hold without those checks. `out` is left without a document if the image is not cached.
 */
int hutch__images_hold_if_cached(const struct hutch__call *call, const char *digest,
                                 struct hutch__image *out, hutch_error **err);
/* Makes `reference` lead to an image that has been built, and that the caller holds. */
int hutch__images_name_built(const struct hutch__call *call, const char *reference,
                             const struct hutch__image *image, hutch_error **err);
/* Reports an image.json to `visit`, under the canonical form of `reference`. */
int hutch__images_report(const char *reference, const json_t *document, hutch_image_fn visit,
                         void *user_data, hutch_error **err);
/* Waits until nobody else holds the image, and locks it exclusively. It reports no error, because
 * even a damaged image must be removable. */
void hutch__images_lock_for_removal(const struct hutch__call *call, const char *digest,
                                    struct hutch__image *out);

/* The rest are engine operations; see engine/engine.h. */
int hutch__images_prefetch(const struct hutch__call *call, hutch_error **err);
int hutch__images_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err);
int hutch__images_list(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err);
