/* Bringing an image into the cache: skopeo downloads and verifies it, and umoci unpacks it. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"

/* Gives the image's stamp, which is a hash that changes whenever the image does at its source: a
 * registry, or a local file or directory. No layer is downloaded to find it. */
int hutch__fetch_stamp(const struct hutch__call *call, const char *reference,
                       struct hutch__hex *out, hutch_error **err);
/* Puts the image in the cache. `digest` receives the digest of the image's config, which is the
 * same however its layers are compressed. */
int hutch__fetch_image(const struct hutch__call *call, const char *reference,
                       struct hutch__hex *digest, hutch_error **err);
/* Puts the image in the cache that a builder has written to HUTCH_DOWNLOADED_LAYOUT in the scratch
 * directory `directory`. `config` is the image's config in the builder's own format. */
int hutch__fetch_built_image(const struct hutch__call *call, const char *reference,
                             const char *directory, const struct hutch__hex *digest,
                             const json_t *config, hutch_error **err);
