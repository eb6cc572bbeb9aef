#include "engine/main_process.h"

#include <string.h>

#include "base/path.h"

/* Returns the entrypoint's program, or NULL if there is no entrypoint. An image clears the
 * entrypoint of its base with [""]. */
static const char *entrypoint_program(const struct hutch__spec *spec, const json_t *image_config)
{
    const char *program = spec->entrypoint;
    if (!program)
        program = json_string_value(json_array_get(json_object_get(image_config, "Entrypoint"), 0));
    return program && *program ? program : NULL;
}

bool hutch__main_process_has_entrypoint(const struct hutch__spec *spec, const json_t *image_config)
{
    return entrypoint_program(spec, image_config) != NULL;
}

/* An image's config is untrusted, so only its strings are taken. */
static void append_strings(json_t **words, const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            hutch__json_append(words, json_incref(json_array_get(array, i)));
}

json_t *hutch__main_process_argv(const struct hutch__spec *spec, const json_t *image_config)
{
    json_t *words = json_array();
    bool has_entrypoint = hutch__main_process_has_entrypoint(spec, image_config);
    if (!has_entrypoint && spec->command_is_default)
        return words;
    if (has_entrypoint && spec->entrypoint)
        hutch__json_append(&words, json_string(spec->entrypoint));
    else if (has_entrypoint)
        append_strings(&words, json_object_get(image_config, "Entrypoint"));
    for (size_t i = 0; i < spec->command.count; i++)
        hutch__json_append(&words, json_string(spec->command.items[i]));
    /* As in Docker, the image's command belongs to the image's entrypoint. */
    if (!spec->command.count && !spec->entrypoint)
        append_strings(&words, json_object_get(image_config, "Cmd"));
    return words;
}

const char *hutch__image_working_dir(const json_t *image_config)
{
    const char *directory = hutch__json_string_or(image_config, "WorkingDir", "");
    return *directory == '/' ? directory : "/";
}

/* Whether a directory of the host covers `directory`, and lacks it. To make it would change the
 * user's project. */
static bool is_hidden_by_volume(const struct hutch__spec *spec, const char *directory)
{
    const struct hutch__mount *nearest = NULL;
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if (mount->target && hutch__path_within(directory, mount->target) &&
            (!nearest || strlen(mount->target) > strlen(nearest->target)))
            nearest = mount;
    }
    if (!nearest || !nearest->source)
        return false;
    const char *below = directory + strlen(nearest->target);
    return access(hutch__path("%s%s", nearest->source, below).text, F_OK) < 0;
}

bool hutch__main_process_starts_in_image(const struct hutch__spec *spec, const json_t *image_config)
{
    const char *program = entrypoint_program(spec, image_config);
    if (!program || is_hidden_by_volume(spec, hutch__image_working_dir(image_config)))
        return false;
    if (spec->command_is_default || strcmp(hutch__image_working_dir(image_config), "/") != 0)
        return true;
    /* An image that names no directory, such as node's, usually has an entrypoint that only passes
     * the command on. The caller's command then starts in `workingDir`, as it would without one. */
    bool is_relative_path = *program != '/' && strchr(program, '/');
    return is_relative_path && !spec->entrypoint;
}
