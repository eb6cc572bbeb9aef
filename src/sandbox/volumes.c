#include "sandbox/volumes.h"

#include <string.h>

#include "base/text.h"

static int find_real_path(const char *source, const char *home, struct hutch__path *real,
                          hutch_error **err)
{
    if (!realpath(source, real->text))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "the volume '%s' cannot be used (%s); create it, move it back, or correct the path",
            source, strerror(errno));
    if (hutch__path_within(real->text, home) || hutch__path_within(home, real->text))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the volume '%s' overlaps hutch's own state in '%s'; mount a narrower "
                           "directory, or move HUTCH_HOME",
                           source, home);
    return 0;
}

static int add_source(json_t *sources, const char *source, const char *home, hutch_error **err)
{
    struct hutch__path real;
    HUTCH_TRY(find_real_path(source, home, &real, err));
    if (json_object_set_new(sources, source, json_string(real.text)) < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the volume '%s' leads to a path that is not UTF-8; rename it", source);
    return 0;
}

int hutch__volumes_resolve(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    bool parses_mounts = call->engine->capabilities & HUTCH_ENGINE_PARSES_MOUNTS;
    json_auto_t *sources = json_object();
    if (!sources)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        /* Only an entry of `mounts` has `text`, and most engines pass those on as they are. */
        if (mount->source && (parses_mounts || !mount->text))
            HUTCH_TRY(add_source(sources, mount->source, call->home.text, err));
    }
    *out = HUTCH_TAKE(sources);
    return 0;
}

int hutch__volumes_recheck(const json_t *manifest, const char *home, hutch_error **err)
{
    const char *source;
    json_t *recorded;
    json_object_foreach(json_object_get(manifest, "sources"), source, recorded) {
        struct hutch__path real;
        HUTCH_TRY(find_real_path(source, home, &real, err));
        if (!json_is_string(recorded) || strcmp(real.text, json_string_value(recorded)) != 0)
            return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                               "the volume '%s' now leads to '%s', which is not where it led at "
                               "creation; restore it, or destroy the sandbox and create it again",
                               source, real.text);
    }
    return 0;
}

void hutch__volumes_warn_of_writable_config(const struct hutch__spec *spec, const json_t *files,
                                            json_t **warnings)
{
    for (size_t k = 0; k < spec->mounts.count; k++) {
        const struct hutch__mount *mount = &spec->mounts.items[k];
        struct hutch__path real;
        if (mount->kind != HUTCH_MOUNT_BIND || mount->read_only ||
            !realpath(mount->source, real.text))
            continue;
        for (size_t i = 0; i < json_array_size(files); i++) {
            const char *file = json_string_value(json_array_get(files, i));
            if (!hutch__path_within(file, real.text))
                continue;
            HUTCH_AUTO_FREE char *shown = hutch__text_printable(file);
            json_t *warning = NULL;
            if (shown)
                warning = json_sprintf("'%s' lies in a writable volume, so a command could change "
                                       "the next sandbox's options; move it out",
                                       shown);
            hutch__json_append(warnings, warning);
        }
    }
}
