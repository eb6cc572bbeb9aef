/* What images.c offers to an engine whose program needs more than a plain pull. */
#pragma once

#include "engine/program/driver/dialect.h"

/* Such an engine gives these as the `images` of its struct hutch__engine_program. */
struct hutch__image_operations {
    const char *login_command; /* for advice; other programs have "PROGRAM login" */
    /* Pulls an image for the spec's platform, by calling hutch__driver_run_pull(). */
    int (*pull)(const struct hutch__call *call, const char *reference, hutch_error **err);
    /* Takes the place of hutch__driver_ensure_image(). */
    int (*ensure)(const struct hutch__call *call, json_t **out, hutch_error **err);
};

/* Gives the image's element of `image inspect`, or NULL if the engine does not have the image. */
int hutch__driver_find_image(const struct hutch__call *call, const char *reference, json_t **out,
                             hutch_error **err);
/* Runs the program's `pull` with the dialect's flags and with `flag`, which may be NULL. It shows
 * the progress, and tries again after a passing failure. It fails with HUTCH_EIMAGE if the program
 * cannot get the image. */
int hutch__driver_run_pull(const struct hutch__call *call, const char *reference, const char *flag,
                           hutch_error **err);
