/* Reading a Dockerfile just far enough to know which images it needs, so that hutch can get them as
 * it gets any image. The builder interprets all the rest, and reports the mistakes in it. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"

/* A place where a stage takes files from elsewhere: FROM, `COPY --from` or `RUN --mount`. */
struct hutch__dockerfile_source {
    /* With its variables expanded. It is NULL if they use a form that hutch does not know. */
    char *reference;
    char *platform; /* that of `FROM --platform`, or NULL */
    size_t line;
    size_t start; /* where the reference is in the Dockerfile's `text` */
    size_t end;
    size_t stage;
    bool is_stage; /* it names the stage `source_stage`, and no image */
    size_t source_stage;
};

struct hutch__dockerfile {
    /* The file as buildah and Podman are to get it. It has LF for CRLF and no BOM, and an
     * instruction that has a source is joined into its last line.
     *
     * Their cache ignores an argument's value except in RUN, so `ENV A=$A` would keep an old value.
     * Each ARG of a stage is therefore preceded by a LABEL with a hash of its values. */
    struct hutch__buf text;
    /* The images that the target needs, in the order of the text. */
    struct {
        struct hutch__dockerfile_source *items;
        size_t count;
        size_t capacity;
    } images;
    size_t heredoc_line; /* the line of the first heredoc, or 0 */
    bool has_argument_labels;
};

/* `arguments` has the build's arguments, and `predefined` those that need no ARG, such as
 * TARGETARCH. Both are objects of strings. `target` is a stage's name, or NULL for the last one. */
struct hutch__dockerfile_settings {
    const json_t *arguments;
    const json_t *predefined;
    const char *target;
};

int hutch__dockerfile_parse(const char *bytes, size_t length,
                            const struct hutch__dockerfile_settings *settings,
                            struct hutch__dockerfile *out, hutch_error **err);
void hutch__dockerfile_clear(struct hutch__dockerfile *dockerfile);
