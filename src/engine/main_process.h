/* What a container's main process is, given the options and the image. In these functions,
 * `image_config` is the OCI "config" of the image, or NULL if the image has none. */
#pragma once

#include "config/spec.h"

bool hutch__main_process_has_entrypoint(const struct hutch__spec *spec, const json_t *image_config);
/* Returns the entrypoint's words followed by the command's, or NULL if memory runs out. The array
 * is empty if there is nothing to run. That is so for the default command without an entrypoint, so
 * that an image needs no `sleep`. */
json_t *hutch__main_process_argv(const struct hutch__spec *spec, const json_t *image_config);
/* Whether the main process starts in the image's working directory, and not in `workingDir`. */
bool hutch__main_process_starts_in_image(const struct hutch__spec *spec,
                                         const json_t *image_config);
/* The image's working directory, which is "/" if it names none. */
const char *hutch__image_working_dir(const json_t *image_config);
