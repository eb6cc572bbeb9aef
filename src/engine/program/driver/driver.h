/* The driver that the Apple, Docker and Podman engines share. Each function implements the
 * operation of the same name in engine/engine.h, by running the commands that the engine's dialect
 * gives (see dialect.h). */
#pragma once

#include "engine/program/driver/dialect.h"
#include "transport/guest_delivery.h"

/* create.c */
int hutch__driver_create(const struct hutch__call *call,
                         const struct hutch__create_request *request, struct hutch__container *out,
                         hutch_error **err);
/* The choices that were made when a container was first created. */
struct hutch__recreation {
    const char *name; /* of the new container */
    const json_t *image_config;
    bool mounts_guest;
    bool wants_default_pids_limit;
    bool wants_ping_for_all;
    int lock_fd; /* the engine's program inherits this, unless it is -1 */
};
/* Creates a container with the manifest of an existing one. It pulls nothing, and starts nothing.
 */
int hutch__driver_create_again(const struct hutch__call *call,
                               const struct hutch__create_request *request,
                               const struct hutch__recreation *recreation, hutch_error **err);

/* containers.c */
int hutch__driver_find(const struct hutch__call *call, const char *name,
                       struct hutch__container *out, hutch_error **err);
int hutch__driver_list(const struct hutch__call *call, hutch__container_fn visit, void *context,
                       hutch_error **err);
int hutch__driver_start(const struct hutch__call *call, const struct hutch__container *container,
                        bool owned, struct hutch__transport *out, hutch_error **err);
int hutch__driver_exec(const struct hutch__call *call, const struct hutch__container *container,
                       const char *user, const char *const *argv, struct hutch__child *out,
                       hutch_error **err);
void hutch__driver_read_exit_log(const struct hutch__call *call,
                                 const struct hutch__container *container, struct hutch__buf *out);
int hutch__driver_stop(const struct hutch__call *call, const struct hutch__container *container,
                       uint64_t grace_ms, hutch_error **err);
int hutch__driver_remove(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err);
void hutch__driver_diagnose(const struct hutch__call *call, hutch_check_fn visit);
/* This helper reads an element of the array that `inspect` prints. */
int hutch__driver_read_element(const struct hutch__call *call, json_t *element,
                               struct hutch__container *out, hutch_error **err);
/* This helper appends the end of what the container's main process has printed, and returns whether
 * the engine could tell. */
bool hutch__driver_read_log(const struct hutch__call *call,
                            const struct hutch__container *container, struct hutch__buf *out);

/* main_command.c */
void hutch__driver_read_entrypoint_log(const struct hutch__call *call,
                                       const struct hutch__container *container,
                                       struct hutch__buf *out);

/* clones.c */
extern const struct hutch__review_ops hutch__driver_review;

/* fence.c */
int hutch__driver_begin_fence(const struct hutch__call *call,
                              const struct hutch__container *container, struct hutch__child *out,
                              hutch_error **err);
int hutch__driver_finish_fence(const struct hutch__call *call,
                               const struct hutch__container *container,
                               struct hutch__child *installer, int connect_result,
                               hutch_error **err);

/* images.c */
int hutch__driver_pull(const struct hutch__call *call, const char *reference, hutch_image_fn visit,
                       hutch_error **err);
int hutch__driver_prefetch(const struct hutch__call *call, hutch_error **err);
int hutch__driver_list_images(const struct hutch__call *call, hutch_image_fn visit,
                              hutch_error **err);
int hutch__driver_remove_image(const struct hutch__call *call, const char *reference,
                               hutch_error **err);
/* This function is a helper, and not an engine operation. It pulls the spec's image unless the
 * engine has it, and gives the image's element of `image inspect`. */
int hutch__driver_ensure_image(const struct hutch__call *call, json_t **out, hutch_error **err);

/* clang-format off */

/* The members of `struct hutch__engine` that the driver supplies. The rest are in
 * checkpoints/operations.h, and call the driver's. */
#define HUTCH_DRIVER_OPERATIONS                                                                    \
    .start = hutch__driver_start,                                                                  \
    .begin_fence = hutch__driver_begin_fence,                                                      \
    .finish_fence = hutch__driver_finish_fence,                                                    \
    .connect = hutch__guest_connect,                                                               \
    .exec = hutch__driver_exec,                                                                    \
    .read_exit_log = hutch__driver_read_exit_log,                                                  \
    .read_entrypoint_log = hutch__driver_read_entrypoint_log,                                      \
    .exec_can_choose_user = true,                                                                  \
    .stop = hutch__driver_stop,                                                                    \
    .review = &hutch__driver_review,                                                               \
    .pull = hutch__driver_pull,                                                                    \
    .prefetch = hutch__driver_prefetch,                                                            \
    .diagnose = hutch__driver_diagnose

/* The rows of a support table for the options that every dialect has to honour. */
#define HUTCH_DRIVER_SUPPORT                                                                       \
    { .key = "image" }, { .key = "command" }, { .key = "env" }, { .key = "volumes" },              \
    { .key = "mounts" }, { .key = "network" }, { .key = "publishedPorts" }, { .key = "cpus" },     \
    { .key = "memory" }, { .key = "platform" }, { .key = "arch" }, { .key = "os" },                \
    { .key = "readonlyRootfs" }, { .key = "init" }, { .key = "capAdd" }, { .key = "capDrop" },     \
    { .key = "tmpfs" }, { .key = "dns" }, { .key = "dnsSearch" }, { .key = "labels" },             \
    { .key = "workingDir" }, { .key = "containerBinary" }, { .key = "transport" },                 \
    { .key = "idleTimeout" }, { .key = "allowHosts" }, { .key = "allowPrivate" },                  \
    { .key = "secrets" }, { .key = "secretHeaders" }, { .key = "user" },                           \
    { .key = "entrypoint" }, { .key = "sudo" }, { .key = "reviewVolumes" }

/* clang-format on */
