/* The engine operations that add checkpoints and resets to the driver's own (driver/driver.h). */
#pragma once

#include "engine/program/commit/reset.h"
#include "engine/program/commit/store.h"

int hutch__commit_find(const struct hutch__call *call, const char *name,
                       struct hutch__container *out, hutch_error **err);
int hutch__commit_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                       hutch_error **err);
int hutch__commit_create(const struct hutch__call *call,
                         const struct hutch__create_request *request, struct hutch__container *out,
                         hutch_error **err);
int hutch__commit_remove(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err);
int hutch__commit_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
int hutch__commit_list_images(const struct hutch__call *call, hutch_image_fn visit,
                              hutch_error **err);
int hutch__commit_remove_image(const struct hutch__call *call, const char *reference,
                               hutch_error **err);

/* clang-format off */

/* The members of `struct hutch__engine` that go with HUTCH_DRIVER_OPERATIONS. */
#define HUTCH_COMMIT_OPERATIONS                                                                    \
    .find = hutch__commit_find,                                                                    \
    .list = hutch__commit_list,                                                                    \
    .create = hutch__commit_create,                                                                \
    .remove = hutch__commit_remove,                                                                \
    .check_reset = hutch__commit_check_reset,                                                      \
    .reset = hutch__commit_reset,                                                                  \
    .prune = hutch__commit_prune,                                                                  \
    .checkpoints = &hutch__commit_store,                                                           \
    .list_images = hutch__commit_list_images,                                                      \
    .remove_image = hutch__commit_remove_image

#define HUTCH_COMMIT_SUPPORT { .key = "checkpointName" }, { .key = "seedCheckpointName" }

/* clang-format on */
