/* Apple's `container`, Docker and Podman have nearly the same commands, so one driver (driver.h)
 * implements all three engines. A dialect tells that driver what is different about one of them.
 *
 * A new dialect must also add the variables that its program reads to `dangerous_names` in
 * environment.c. Otherwise a sandbox's `env` could steer that program on the host. */
#pragma once

#include "engine/program/labels.h"
#include "engine/program/program.h"

/* A `PROGRAM run` command line while it is being built. */
struct hutch__run_command {
    const struct hutch__call *call;
    const struct hutch__create_request *request;
    /* The "config" of the OCI image, with "User", "Entrypoint", "Cmd" and "WorkingDir". */
    const json_t *image_config;
    const char *name;             /* of the new container; it is the request's, except in a reset */
    bool only_creates;            /* the verb is `create`, so the container is not started */
    struct hutch__user_text user; /* the option `user` as the engine takes it; empty if unset */
    /* Who must own the clones of the review volumes; empty if anybody may. See clones.h. */
    struct hutch__user_text clone_user;
    const char *main_directory; /* where the main process starts; NULL leaves that to the image */
    bool is_guest_mounted;
    bool has_fence;
    /* True if the command should ask for hutch's default process limit, as the caller set none. */
    bool wants_default_pids_limit;
    /* True if the command may ask that every group can use `ping`, which an engine can refuse. */
    bool wants_ping_for_all;
    json_t *labels; /* the driver adds these to `words` after the dialect's flags */
    struct hutch__words words;
};

struct hutch__build_dialect;
struct hutch__checkpoint_dialect;

struct hutch__dialect {
    /* Each of these is a command with its fixed flags, separated by spaces. */
    const char *inspect;         /* takes containers, and prints a JSON array */
    const char *list_containers; /* prints a name on each line */
    const char *remove;          /* takes a container */
    const char *pull;            /* takes an image */
    const char *list_images;     /* prints a name or an id on each line */
    const char *status;          /* succeeds if the engine's service is running */
    /* True if `run` pulls a platform that the stored image lacks, and cannot be told not to. */
    bool run_always_pulls;
    /* True if the files of a mount are the caller's on the host, whoever wrote them. */
    bool hides_owners;
    /* See fence.h for what follows from these. */
    bool has_helpers; /* a second container can share the network and the volumes of a first */
    bool keeps_edited_resolv_conf; /* a restart does not replace a file that the sandbox changed */

    const struct hutch__build_dialect *build;            /* see build.h */
    const struct hutch__checkpoint_dialect *checkpoints; /* see checkpoints/dialect.h */

    /* Reads an element of the array that `inspect` prints. *out points into the element. */
    int (*read_container)(json_t *element, struct hutch__inspect_result *out, hutch_error **err);
    /* Reads an element of the array that `image inspect` prints. If `reference` is NULL, it calls
     * `visit` for each name of the image, and otherwise once, with that reference. */
    void (*read_image)(const json_t *element, const char *reference, hutch_image_fn visit,
                       void *user_data);
    /* Returns the "config" of the OCI image in such an element, for the spec's platform. */
    const json_t *(*read_image_config)(const json_t *element, const struct hutch__spec *spec);

    /* Refuses the values in the call's spec that the engine cannot honour. */
    int (*check_spec)(const struct hutch__call *call, hutch_error **err);
    /* Adds the flag of `run` for a bind mount. It returns false if the program's syntax cannot
     * express one of the two paths. */
    bool (*add_bind_mount)(struct hutch__words *words, const char *source, const char *target,
                           bool read_only);
    /* Optional: returns false if the engine could not make the spec's working directory properly.
     */
    bool (*makes_working_dir)(const struct hutch__spec *spec);
    /* Adds the flags of `run` that are not the same in all dialects. */
    int (*add_run_flags)(struct hutch__run_command *command, hutch_error **err);
    /* Adds the flags of `pull` that choose the image's platform. */
    void (*add_pull_flags)(struct hutch__words *words, const struct hutch__spec *spec);
};

/* Whether a mount comes from the option `tmpfs`. Each dialect has its own flag for those, whereas
 * the driver passes an entry of `mounts` on as it was written. */
static inline bool hutch__mount_is_from_tmpfs_option(const struct hutch__mount *mount)
{
    return mount->kind == HUTCH_MOUNT_TMPFS && !mount->text;
}
