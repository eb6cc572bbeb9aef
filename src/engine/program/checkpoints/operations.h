/* The engine operations that add checkpoints and resets to the driver's own (driver/driver.h). */
#pragma once

#include "engine/program/checkpoints/reset.h"
#include "engine/program/checkpoints/store.h"

int hutch__program_find(const struct hutch__call *call, const char *name,
                        struct hutch__container *out, hutch_error **err);
int hutch__program_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                        hutch_error **err);
int hutch__program_create(const struct hutch__call *call,
                          const struct hutch__create_request *request, struct hutch__container *out,
                          hutch_error **err);
int hutch__program_remove(const struct hutch__call *call, const struct hutch__container *container,
                          hutch_error **err);
int hutch__program_prune(const struct hutch__call *call, hutch_pruned_fn visit, hutch_error **err);
int hutch__program_list_images(const struct hutch__call *call, hutch_image_fn visit,
                               hutch_error **err);
int hutch__program_remove_image(const struct hutch__call *call, const char *reference,
                                hutch_error **err);

/* clang-format off */

/* The members of `struct hutch__engine` that go with HUTCH_DRIVER_OPERATIONS. */
#define HUTCH_PROGRAM_OPERATIONS                                                                   \
    .find = hutch__program_find,                                                                   \
    .list = hutch__program_list,                                                                   \
    .create = hutch__program_create,                                                               \
    .remove = hutch__program_remove,                                                               \
    .check_reset = hutch__program_check_reset,                                                     \
    .reset = hutch__program_reset,                                                                 \
    .prune = hutch__program_prune,                                                                 \
    .checkpoints = &hutch__program_checkpoints,                                                    \
    .list_images = hutch__program_list_images,                                                     \
    .remove_image = hutch__program_remove_image

#define HUTCH_CHECKPOINT_SUPPORT { .key = "checkpointName" }, { .key = "seedCheckpointName" }

/* clang-format on */
