/* An engine that is a separate program has no place for hutch's data except a container's labels.
 * This file writes those labels, and reads them back into a `struct hutch__container`.
 *
 * An image can bring labels of its own, so nothing in a label is trusted until it is checked. */
#pragma once

#include "engine/engine.h"

/* The manifest of the create request, encoded. */
#define HUTCH_MANIFEST_LABEL "hutch.manifest"
/* "true" if the guest is mounted in the container. */
#define HUTCH_GUEST_LABEL "hutch.guest-mounted"
/* A random value, by which a failed `run` tells its own container from another of the same name. */
#define HUTCH_ATTEMPT_LABEL "hutch.attempt"
/* If HUTCH_ID_LABEL holds an encoded id, this label marks that by having the same value. */
#define HUTCH_ENCODED_ID_LABEL "hutch.id"

/* The facts about a container that an engine's program reported. The pointers are borrowed. */
struct hutch__inspect_result {
    const char *name;
    const char *id;
    const char *created_at;
    const char *image;
    const char *working_dir;
    json_t *labels;
    bool running;
};

/* These two return a JSON string for a label, or NULL without memory. */

/* Encodes any value as JSON text that has no '=', which Apple's program refuses in a label. */
json_t *hutch__label_encode(const json_t *value);
/* Encodes a manifest, with the current time added as "createdAt". Apple and Kubernetes record a
 * creation in whole seconds, which would leave the order of a listing to chance. */
json_t *hutch__label_encode_manifest(const json_t *manifest);

/* Copies the result into a container, and decodes hutch's labels. */
int hutch__container_from_inspect(const struct hutch__inspect_result *result,
                                  struct hutch__container *out, hutch_error **err);
