/* Which variant of an image the options ask for, and whether this machine can run it. */
#pragma once

#include "engine/engine.h"

struct hutch__platform {
    char os[32];
    char arch[32]; /* as OCI spells it */
    char variant[32];
    bool is_chosen;
};

struct hutch__platform hutch__platform_of(const json_t *options);
/* Empty for this machine's own, else "ARCH" or "ARCH/VARIANT". */
struct hutch__path hutch__platform_suffix(const json_t *options);
/* Refuses a platform whose programs could not run here. */
int hutch__platform_check(const struct hutch__call *call, hutch_error **err);
/* Fails if the image is not of the chosen platform, or with `to_run` if it could not run here. */
int hutch__platform_check_image(const struct hutch__call *call, const json_t *image, bool to_run,
                                hutch_error **err);
/* OS/ARCH of an image, or empty if that is this machine's. */
struct hutch__path hutch__platform_if_foreign(const json_t *image);
