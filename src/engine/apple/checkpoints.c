#include "engine/apple/checkpoints.h"

#include <string.h>

#include "base/text.h"
#include "engine/apple/images.h"

#define VERSION_PREFIX "container CLI version "

/* The first version that has `container commit`. */
enum { COMMIT_MAJOR = 1, COMMIT_MINOR = 6 };

/* hutch takes the two steps of `container commit` itself, as checkpoints/capture.h explains, and
 * supports that only in the versions that have the command. A build that names no version is taken
 * to be recent. */
static int check_capture(const struct hutch__call *call, const struct hutch__container *container,
                         hutch_error **err)
{
    (void)container;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_TRY(hutch__engine_program_call(call, "--version", NULL, &output, err));
    if (!hutch__text_starts_with(hutch__buf_text(&output), VERSION_PREFIX))
        return 0;
    const char *version = output.data + strlen(VERSION_PREFIX);
    char *end;
    unsigned long major = strtoul(version, &end, 10);
    if (*end != '.' || major > COMMIT_MAJOR ||
        (major == COMMIT_MAJOR && strtoul(end + 1, NULL, 10) >= COMMIT_MINOR))
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "Apple's `container` %.*s has no `commit`; install %d.%d.0 or later from "
                       "https://github.com/apple/container",
                       (int)strcspn(version, " \n"), version, COMMIT_MAJOR, COMMIT_MINOR);
}

/* A version without --kernel-arg refuses that flag in `create` too, and hutch then leaves it out.
 */
static struct hutch__container_details read_details(const json_t *element)
{
    const json_t *config = json_object_get(element, "configuration");
    const json_t *process = json_object_get(config, "initProcess");
    return (struct hutch__container_details){
        .env = json_object_get(process, "environment"),
        .program = hutch__json_string(process, "executable"),
        .platform = json_object_get(config, "platform"),
        .mounts = json_object_get(config, "mounts"),
        .has_ping_for_all = true,
    };
}

static bool read_volume(const json_t *mount, const char **name, const char **path)
{
    *name = hutch__json_string(json_object_get(json_object_get(mount, "type"), "volume"), "name");
    *path = hutch__json_string_or(mount, "destination", "");
    return *name != NULL;
}

static json_t *read_oci_image(const json_t *element, const struct hutch__spec *spec)
{
    const json_t *variant = hutch__apple_choose_variant(element, spec);
    json_t *config = json_object_get(json_object_get(variant, "config"), "config");
    json_t *image = hutch__json_copy(json_object_get(variant, "platform"));
    hutch__json_merge(&image,
                      config ? json_pack("{sO}", "config", config) : json_pack("{s{}}", "config"));
    return image;
}

const struct hutch__checkpoint_dialect hutch__apple_checkpoints = {
    .list_snapshots = "image list --quiet",
    .remove_image = "image delete --force",
    .removes_used_images = true,
    .check_capture = check_capture,
    .read_details = read_details,
    .read_volume = read_volume,
    .read_oci_image = read_oci_image,
};
