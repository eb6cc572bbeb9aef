/* Freeing the builder's storage. Nothing is freed while a build is running, since that may be using
 * any of it. */
#pragma once

#include "engine/embedded/build/buildah.h"

/* Deletes what builds that were cancelled or killed have left. This ends the builder's hold. */
void hutch__build_cache_tidy(struct hutch__builder *builder);
/* Deletes an image that has left the store, and the cached steps that only it needed. */
void hutch__build_cache_forget(const struct hutch__call *call, const char *digest);
/* Deletes the whole storage, and reports it to `visit`, which may be NULL. */
int hutch__build_cache_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                             hutch_error **err);
