/* What an engine does for checkpoints. */
#pragma once

#include "engine/engine.h"

struct hutch__saving {
    const char *name;
    json_t *restrictions;      /* the options that its forks inherit, to keep with it */
    hutch_checkpoint_fn visit; /* may be NULL */
    void *user_data;
};

struct hutch__checkpoint_store {
    /* A running container is paused for the copy. A save then fails with HUTCH_EIN_USE if the pause
     * did not hold, and with HUTCH_ELINK_LOST if it is stopping. */
    int (*save)(const struct hutch__call *call, const struct hutch__container *container,
                const struct hutch__saving *saving, hutch_error **err);
    int (*restrictions)(const struct hutch__call *call, json_t **out, hutch_error **err);
    int (*list)(const struct hutch__call *call, hutch_checkpoint_fn visit, hutch_error **err);
    int (*remove)(const struct hutch__call *call, const char *name, hutch_error **err);
};
