/* An engine that is a separate program has no place for hutch's data except a container's labels.
 * This file writes those labels, and reads them back into a `struct hutch__container`.
 *
 * An image can bring labels of its own, so nothing in a label is trusted until it is checked. */
#pragma once

#include "engine/engine.h"

/* The manifest of the create request, as hutch__label_encode_manifest() encodes it. */
#define HUTCH_MANIFEST_LABEL "hutch.manifest"
/* "true" if the guest is mounted in the container. */
#define HUTCH_GUEST_LABEL "hutch.guest-mounted"
/* A random value, by which a failed `run` tells its own container from another of the same name. */
#define HUTCH_ATTEMPT_LABEL "hutch.attempt"
/* Apple's program refuses '=' in a label, so an id that contains one is stored encoded. This label
 * is then set to the same value as HUTCH_ID_LABEL, to show that the id has to be decoded. */
#define HUTCH_ENCODED_ID_LABEL "hutch.id"

/* This member of a manifest is true if a reset made the container. */
#define HUTCH_RESET_MEMBER "wasReset"

/* The facts about a container that an engine's program reported. The pointers are borrowed. */
struct hutch__inspect_result {
    const char *name;
    const char *id;
    const char *created_at;
    const char *image;
    const char *image_id;
    const char *working_dir;
    json_t *labels;
    bool running;
    bool paused;
    bool is_being_deleted; /* the engine has begun to delete it, so it cannot run again */
    bool has_never_run;    /* Apple's program also says so after its service has restarted */
};

/* The two encoding functions return a JSON string to use as a label's value, or NULL if memory runs
 * out. */

/* Encodes any value as JSON text that has no '=', which Apple's program refuses in a label. */
json_t *hutch__label_encode(const json_t *value);
/* Encodes a manifest, with the current time added as "createdAt" unless it has one. Apple and
 * Kubernetes record the creation time in whole seconds only, which is too coarse to sort a listing
 * by. */
json_t *hutch__label_encode_manifest(const json_t *manifest);

/* Copies the result into a container, and decodes hutch's labels. */
int hutch__container_from_inspect(const struct hutch__inspect_result *result,
                                  struct hutch__container *out, hutch_error **err);
