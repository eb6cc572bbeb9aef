/* Running buildah on hutch's own storage, which is the directory embedded/builder.
 *
 * That storage is only a cache: the images that sandboxes use are in the image store, and any of
 * them can be put into the storage again. buildah never pulls, and reads none of the user's own
 * settings or images. It runs in the namespaces of wire/builder.h. */
#pragma once

#include "base/process/subprocess.h"
#include "base/process/words.h"
#include "engine/embedded/store/scratch.h"
#include "wire/builder.h"

/* The storage's name for the image that has these digits as its digest in the image store. */
#define HUTCH_BUILDER_TAG_FORMAT "localhost/hutch:%s"

/* A hold on the storage. Builds share it, and whatever deletes from it holds it alone. */
struct hutch__builder {
    const struct hutch__call *call;
    int lock;                   /* the storage's directory, with a flock on it */
    struct hutch__scratch work; /* buildah sees this as HUTCH_BUILDER_WORK */
};

struct hutch__path hutch__builder_path(const struct hutch__call *call, const char *file);
/* Makes the storage if it is missing, and waits for a shared hold. */
int hutch__builder_open(struct hutch__builder *builder, const struct hutch__call *call,
                        hutch_error **err);
/* Takes the only hold, or returns false if a build is running or there is no storage. `builder` may
 * be open already, and then loses its shared hold even if this fails. */
bool hutch__builder_take_alone(struct hutch__builder *builder, const struct hutch__call *call);
void hutch__builder_clear(struct hutch__builder *builder);
#define HUTCH_AUTO_BUILDER(name)                                                                   \
    HUTCH_CLEANUP(hutch__builder_clear)                                                            \
    struct hutch__builder name = { .lock = -1, .work = { .lock = -1 } }

/* Writes a file in the work directory of an open builder. */
int hutch__builder_write_file(const struct hutch__builder *builder, const char *name,
                              const char *text, size_t length, hutch_error **err);

struct hutch__buildah_job {
    struct hutch__subprocess process;     /* without `argv` and `env` */
    const struct hutch__words *words;     /* buildah's verb and its arguments */
    const struct hutch__words *variables; /* may be NULL */
    const char *context;                  /* the directory for HUTCH_BUILDER_CONTEXT; may be NULL */
    const char *runtime;                  /* the OCI runtime that it is to run; may be NULL */
    bool has_network;                     /* whether it gets the network of the call's spec */
};

int hutch__buildah_run(struct hutch__builder *builder, const struct hutch__buildah_job *job,
                       hutch_error **err);
/* Runs a command that needs no network. `format` is split at its spaces after it has been filled
 * in, so it must not get a user's text. `output` may be NULL. */
int hutch__buildah_call(struct hutch__builder *builder, struct hutch__buf *output,
                        hutch_error **err, const char *format, ...) HUTCH_PRINTF(4, 5);
