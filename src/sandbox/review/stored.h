/* What ties a review's directory to its container.
 *
 * The directory has the file HUTCH_REVIEW_SANDBOX_FILE, with the sandbox's "id" and a copy of the
 * container's "manifest". So its changes can still be found and checked after someone has deleted
 * the container without hutch. The manifest in turn names the state directory, if the engine's
 * containers can be reached from any other. */
#pragma once

#include "engine/review_ops.h"

/* Adds the state directory to the manifest of a new container with review volumes. It treats a lack
 * of memory as hutch__json_merge() does. */
void hutch__reviews_extend_manifest(const struct hutch__call *call, json_t **manifest);

int hutch__stored_review_save(const struct hutch__review *review, const char *id,
                              const json_t *manifest, hutch_error **err);
/* Describes the container as the review's directory remembers it, with its `name` and `manifest`,
 * and with the sandbox's id as its `id`. If the directory holds nothing that has to be kept, this
 * succeeds, and *out does not exist. `name` must outlive *out. */
int hutch__stored_review_load(const struct hutch__call *call, const char *name,
                              struct hutch__container *out, hutch_error **err);
/* The same, for the directory of any engine. */
int hutch__stored_review_load_from(const char *directory, struct hutch__container *out,
                                   hutch_error **err);
/* Fails if the container's clones are kept in another state directory. */
int hutch__stored_review_check_home(const struct hutch__call *call,
                                    const struct hutch__container *container, hutch_error **err);
/* For a review that has no clones: fails if they may still exist somewhere, and hold changes. */
int hutch__stored_review_check_absent(const struct hutch__container *container,
                                      const struct hutch__review *review, hutch_error **err);
/* Appends the advice on how to get at the changes that such a remembered container has left. */
void hutch__stored_review_describe_remedy(const char *engine_name,
                                          const struct hutch__container *gone,
                                          struct hutch__buf *out);
