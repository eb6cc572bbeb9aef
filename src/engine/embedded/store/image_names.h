/* The names of cached images. Each file in embedded/names/ records which digest a reference led to
 * when it was last fetched or built. A built image has no source, so its name is never looked up in
 * a registry, and it is the same for every platform. */
#pragma once

#include "base/digest.h"
#include "engine/engine.h"
#include "state/lock.h"

struct hutch__image_name {
    /* The reference in canonical form: "alpine:latest" for "docker.io/library/alpine". */
    char *reference;
    /* A hash of the reference and the platform. This name's file and lock are named after it. */
    struct hutch__hex key;
    bool is_built; /* it led to a built image when it was read */
};

/* The stamp of a built image. */
#define HUTCH_BUILT_STAMP "built"

/* The reference of an image in a registry, without "docker://". If it has both a tag and a digest,
 * the tag is dropped: as in Docker only the digest counts, and skopeo refuses the two together. The
 * result comes from malloc(), and is NULL if memory runs out. */
char *hutch__image_registry_name(const char *reference);

/* The name that a built image gets. */
int hutch__image_name_init_built(struct hutch__image_name *name, const char *reference,
                                 hutch_error **err);
/* The name of `reference` on the platform of the call's spec, unless a built image has it. */
int hutch__image_name_init(struct hutch__image_name *name, const struct hutch__call *call,
                           const char *reference, hutch_error **err);
void hutch__image_name_clear(struct hutch__image_name *name);
#define HUTCH_AUTO_IMAGE_NAME(name)                                                                \
    HUTCH_CLEANUP(hutch__image_name_clear) struct hutch__image_name name = { 0 }

/* Gives the JSON object in the name's file, which has the strings "reference", "digest" and "stamp"
 * (see fetch.h), or NULL if the name is not known. */
int hutch__image_name_read(const struct hutch__call *call, const struct hutch__image_name *name,
                           json_t **out, hutch_error **err);
int hutch__image_name_lock(const struct hutch__call *call, const struct hutch__image_name *name,
                           struct hutch__lock *lock, hutch_error **err);
/* The caller holds the name's lock. */
int hutch__image_name_write(const struct hutch__call *call, const struct hutch__image_name *name,
                            const char *digest, const char *stamp, hutch_error **err);
void hutch__image_name_remove(const struct hutch__call *call, const struct hutch__image_name *name);

/* Gives an array of the references that lead to `digest`. */
int hutch__image_names_of(const struct hutch__call *call, const char *digest, json_t **out,
                          hutch_error **err);
/* Whether a build gave the image a name that still leads to it. */
int hutch__image_has_built_name(const struct hutch__call *call, const char *digest, bool *out,
                                hutch_error **err);
/* Removes the names whose image has gone. */
void hutch__image_names_prune(const struct hutch__call *call);
