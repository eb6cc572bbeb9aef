/* What differs between Apple's `container`, Docker and Podman in checkpoints and in `reset`. */
#pragma once

#include "engine/program/driver/dialect.h"

/* What `inspect` tells of how a container was created, beyond its manifest. The pointers are
 * borrowed. */
struct hutch__container_details {
    const json_t *env;   /* an array of NAME=VALUE, which includes the image's own */
    const char *program; /* of the main process */
    /* An object with "os", "architecture" and perhaps "variant", if the engine's images can have
     * several platforms. Otherwise it is NULL. */
    const json_t *platform;
    const json_t *mounts; /* an array, for `read_volume` */
    /* Whether it has these defaults of hutch's, which an engine can refuse. */
    bool has_default_pids_limit;
    bool has_ping_for_all;
};

struct hutch__checkpoint_dialect {
    /* Each of these is a command with its fixed flags, separated by spaces. */
    const char *commit;         /* takes a container and a name; NULL if hutch exports instead */
    const char *list_snapshots; /* prints an image's name on each line */
    const char *remove_image;   /* takes a name, and leaves the image's parents alone */

    bool can_rename;          /* a container */
    bool finds_images_by_id;  /* and keeps the image of a container when its name moves on */
    bool removes_used_images; /* `remove_image` does not ask whether a container uses the image */
    /* True if an archive must have a file for each layer, even for one that is stored already. */
    bool wants_every_layer_file;
    bool refuses_colon_in_path; /* of an archive */

    /* Refuses a container that the engine cannot save as it is at one moment. It may be NULL. */
    int (*check_capture)(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err);
    /* Reads an element of the array that `inspect` prints. */
    struct hutch__container_details (*read_details)(const json_t *element);
    /* Gives the name and the path inside of a mount, and returns false unless it is a volume. */
    bool (*read_volume)(const json_t *mount, const char **name, const char **path);
    /* Reads an element of the array that `image inspect` prints. It returns a new object with the
     * members "os", "architecture" and "config" of the OCI image, and perhaps "variant". */
    json_t *(*read_oci_image)(const json_t *element, const struct hutch__spec *spec);
};

static inline const struct hutch__checkpoint_dialect *
hutch__checkpoint_dialect(const struct hutch__call *call)
{
    return call->engine->dialect->checkpoints;
}
