#include "sandbox/volumes.h"

#include <string.h>

#include "base/text.h"
#include "config/values.h"
#include "sandbox/mounts/state_guard.h"
#include "state/cover.h"

static int find_real_path(const char *source, const char *home, struct hutch__path *real,
                          hutch_error **err)
{
    if (!realpath(source, real->text))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "the volume '%s' cannot be used (%s); create it, move it back, or correct the path",
            source, strerror(errno));
    return hutch__state_guard_refuse_part(source, real->text, home, err);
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

/* Someone who types `-v cache:/data` may mean a named volume, as it would be in Docker. */
static int refuse_missing_name(const struct hutch__mount *mount, hutch_error **err)
{
    const char *slash = strrchr(mount->source, '/');
    if (!slash || !hutch__is_volume_name(slash + 1) || access(mount->source, F_OK) == 0 ||
        errno != ENOENT)
        return 0;
    struct hutch__path here;
    if (hutch__path_absolute(slash + 1, &here, NULL) < 0 || strcmp(here.text, mount->source) != 0)
        return 0;
    return hutch__fail(err, HUTCH_EINVALID,
                       "the volume '%s' cannot be used (%s); create it, or for a named volume give "
                       "`--mount type=volume,source=%s,target=%s`",
                       mount->source, strerror(ENOENT), slash + 1, mount->target);
}

int hutch__volumes_resolve(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    bool parses_mounts = call->engine->capabilities & HUTCH_ENGINE_PARSES_MOUNTS;
    const char *home = call->home.text;
    json_auto_t *sources = json_object();
    if (!sources)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        if (!mount->source)
            continue;
        if (!parses_mounts && !mount->text)
            HUTCH_TRY(refuse_missing_name(mount, err));
        /* Only an entry of `mounts` has `text`. Most engines pass those on as they are, unless
         * hutch has to hide its state in one. */
        struct hutch__path real;
        if (parses_mounts || !mount->text || hutch__path_below(home, mount->source))
            HUTCH_TRY(add_source(sources, mount->source, home, err));
        else if (realpath(mount->source, real.text))
            HUTCH_TRY(hutch__state_guard_refuse_part(mount->source, real.text, home, err));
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

void hutch__volumes_warn_of_names(const struct hutch__spec *spec, json_t **warnings)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const char *name = spec->mounts.items[i].name;
        if (name && access(name, F_OK) == 0)
            hutch__json_append(warnings,
                               json_sprintf("'%s' in `volumes` is a named volume; if you mean the "
                                            "host path of that name, write './%s'",
                                            name, name));
    }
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
