/* Bringing an image into the cache: skopeo fetches and verifies it, and umoci unpacks it. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"

/* A value that changes whenever the source does, found without downloading layers. */
int hutch__fetch_stamp(const struct hutch__call *call, const char *reference,
                       struct hutch__hex *out, hutch_error **err);
/* Gives the digest of the image's config, which is the same however its layers are compressed. */
int hutch__fetch(const struct hutch__call *call, const char *reference, struct hutch__hex *digest,
                 hutch_error **err);
