/* Which platform (OS, CPU architecture and CPU variant) the spec asks for, and whether this machine
 * can run it.
 *
 * `image` below is the content of an image.json. */
#pragma once

#include "engine/engine.h"

/* The strings are static, or belong to the spec or the image that they were read from. */
struct hutch__platform {
    const char *os;
    const char *arch;    /* as OCI spells it */
    const char *variant; /* empty if there is none */
};

/* The OS and the architecture default to this machine's, and the variant to none. */
struct hutch__platform hutch__platform_of_spec(const struct hutch__spec *spec);
struct hutch__platform hutch__platform_of_image(const json_t *image);
/* Whether the platform has this machine's CPU architecture. */
bool hutch__platform_is_native(const struct hutch__platform *platform);

/* Refuses the call's platform if its programs could not run here. */
int hutch__platform_check(const struct hutch__call *call, hutch_error **err);
/* Fails if the image is not for the platform that the spec asks for. */
int hutch__platform_check_image_matches(const struct hutch__spec *spec, const json_t *image,
                                        hutch_error **err);
/* Fails if the image's programs could not run here. */
int hutch__platform_check_image_runs(const json_t *image, hutch_error **err);
