/* Apple's `container`, Docker and Podman share one driver. A dialect holds what differs. */
#pragma once

#include "base/words.h"
#include "engine/engine.h"

/* What an error text means. The first row that matches wins. */
struct hutch__symptom {
    const char *pattern; /* an extended regular expression that occurs in it */
    /* HUTCH_ENOT_FOUND is a missing container, HUTCH_EIMAGE a missing image, and HUTCH_EIN_USE a
     * name or an image that is taken. */
    int code;
    const char *remedy;
};

/* An element of `inspect`, which owns these. */
struct hutch__inspect_result {
    const char *name;
    const char *id;
    const char *created_at;
    const char *image;
    const char *working_dir;
    json_t *labels;
    bool running;
};

/* A container on its way to `run`. */
struct hutch__creation {
    const struct hutch__call *call;
    const struct hutch__create_request *blueprint;
    json_t *labels;
    const char *image_user;   /* known only to a dialect that has no `--pull` */
    bool tries_default_limit; /* on processes */
    struct hutch__words words;
};

struct hutch__dialect {
    const char *program;
    const char *install;                   /* the remedy when it is missing */
    const char *wedged;                    /* the remedy when it does not answer */
    const struct hutch__symptom *symptoms; /* ends with a NULL pattern */
    /* Each of these is words divided by spaces. */
    const char *inspect;
    const char *list_ids;
    const char *remove;
    const char *pull;
    const char *list_images;
    const char *status; /* succeeds when the service runs */
    bool run_pulls;     /* `run` cannot be told not to */

    int (*read_container)(json_t *element, struct hutch__inspect_result *out, hutch_error **err);
    /* Calls `visit` for each name of an element of `image inspect`, or once as `only_as`. */
    void (*read_image)(const json_t *element, const char *only_as, hutch_image_fn visit,
                       void *user_data);
    const char *(*read_image_user)(const json_t *element);
    /* Refuses values that the engine cannot take. */
    int (*check)(const struct hutch__call *call, hutch_error **err);
    /* False if the path cannot be spelled. */
    bool (*add_bind)(struct hutch__words *words, const char *source, const char *target,
                     bool read_only);
    /* Adds the options of `run` that the dialects spell differently. */
    int (*add_options)(struct hutch__creation *creation, hutch_error **err);
    void (*add_pull_platform)(struct hutch__words *words, const json_t *options);
};

/* The operations that the three engines share. */
int hutch__cli_find(const struct hutch__call *call, const char *name, struct hutch__container *out,
                    hutch_error **err);
int hutch__cli_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                    hutch_error **err);
int hutch__cli_create(const struct hutch__call *call, const struct hutch__create_request *blueprint,
                      struct hutch__container *out, hutch_error **err);
int hutch__cli_start(const struct hutch__call *call, const struct hutch__container *container,
                     bool owned, struct hutch__transport *out, hutch_error **err);
int hutch__cli_exec(const struct hutch__call *call, const struct hutch__container *container,
                    const char *user, const char *const *argv, struct hutch__child *out,
                    hutch_error **err);
void hutch__cli_last_words(const struct hutch__call *call, const struct hutch__container *container,
                           struct hutch__buf *out);
int hutch__cli_stop(const struct hutch__call *call, const struct hutch__container *container,
                    uint64_t grace_ms, hutch_error **err);
int hutch__cli_remove(const struct hutch__call *call, const struct hutch__container *container,
                      hutch_error **err);
int hutch__cli_prefetch(const struct hutch__call *call, hutch_error **err);
int hutch__cli_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                    hutch_error **err);
int hutch__cli_list_images(const struct hutch__call *call, hutch_image_fn visit, hutch_error **err);
int hutch__cli_remove_image(const struct hutch__call *call, const char *reference,
                            hutch_error **err);
void hutch__cli_diagnose(const struct hutch__call *call, hutch_check_fn visit);

#define HUTCH_CLI_OPERATIONS                                                                       \
    .find = hutch__cli_find, .list = hutch__cli_list, .create = hutch__cli_create,                 \
    .start = hutch__cli_start, .connect = hutch__attach, .exec = hutch__cli_exec,                  \
    .read_exit_log = hutch__cli_last_words, .stop = hutch__cli_stop, .remove = hutch__cli_remove,  \
    .pull = hutch__cli_pull, .prefetch = hutch__cli_prefetch,                                      \
    .list_images = hutch__cli_list_images, .remove_image = hutch__cli_remove_image,                \
    .diagnose = hutch__cli_diagnose

/* The rows of `support` that they share. */
#define HUTCH_CLI_SUPPORT                                                                          \
    { .key = "image" }, { .key = "command" }, { .key = "env" }, { .key = "volumes" },              \
        { .key = "mounts" }, { .key = "network" }, { .key = "publishedPorts" }, { .key = "cpus" }, \
        { .key = "memory" }, { .key = "platform" }, { .key = "arch" }, { .key = "os" },            \
        { .key = "readonlyRootfs" }, { .key = "init" }, { .key = "capAdd" }, { .key = "capDrop" }, \
        { .key = "tmpfs" }, { .key = "dns" }, { .key = "dnsSearch" }, { .key = "labels" },         \
        { .key = "workingDir" }, { .key = "containerBinary" }, { .key = "transport" },             \
        { .key = "idleTimeout" }, { .key = "allowHosts" },                                         \
    {                                                                                              \
        .key = "user"                                                                              \
    }

extern const struct hutch__engine hutch__engine_apple;
extern const struct hutch__engine hutch__engine_docker;
extern const struct hutch__engine hutch__engine_podman;
