#include "engine/program/checkpoints/docker_like.h"

#include <string.h>

/* Only Podman needs a flag for that, and it keeps the command line that created a container. */
static bool has_ping_for_all(const json_t *config)
{
    const json_t *words = json_object_get(config, "CreateCommand");
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (word && strstr(word, "--sysctl=net.ipv4.ping_group_range=") == word)
            return true;
    }
    return false;
}

struct hutch__container_details hutch__docker_like_read_details(const json_t *element)
{
    const json_t *config = json_object_get(element, "Config");
    const json_t *pids_limit = json_object_get(json_object_get(element, "HostConfig"), "PidsLimit");
    /* Podman 4 gives the entrypoint as a string. */
    const json_t *entrypoint = json_object_get(config, "Entrypoint");
    if (json_is_array(entrypoint))
        entrypoint = json_array_get(entrypoint, 0);
    return (struct hutch__container_details){
        .env = json_object_get(config, "Env"),
        .program = json_string_value(entrypoint),
        .mounts = json_object_get(element, "Mounts"),
        .has_default_pids_limit = json_integer_value(pids_limit) == HUTCH_DEFAULT_PIDS_LIMIT,
        .has_ping_for_all = has_ping_for_all(config),
    };
}

bool hutch__docker_like_read_volume(const json_t *mount, const char **name, const char **path)
{
    *name = hutch__json_string_or(mount, "Name", "");
    *path = hutch__json_string_or(mount, "Destination", "");
    return strcmp(hutch__json_string_or(mount, "Type", ""), "volume") == 0;
}

json_t *hutch__docker_like_read_oci_image(const json_t *element, const struct hutch__spec *spec)
{
    (void)spec;
    const json_t *stored = json_object_get(element, "Config");
    json_t *config = json_is_object(stored) ? hutch__json_copy(stored) : json_object();
    /* Podman shows the health check beside the config. */
    json_t *health_check = json_object_get(element, "Healthcheck");
    if (health_check)
        hutch__json_merge(&config, json_pack("{sO}", "Healthcheck", health_check));
    json_t *image =
        json_pack("{ss ss so}", "os", hutch__json_string_or(element, "Os", "linux"), "architecture",
                  hutch__json_string_or(element, "Architecture", ""), "config", config);
    hutch__json_set_text(&image, "variant", hutch__json_string(element, "Variant"));
    return image;
}
