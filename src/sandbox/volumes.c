#include "sandbox/volumes.h"

#include <string.h>

#include "base/text.h"
#include "config/mount.h"
#include "config/specs.h"

/* Runtimes read the whole mount table for each mount that they make. */
enum { MOUNTS_MAX = 256 };

static bool is_reserved(const char *path)
{
    static const char *const trees[] = { "/.hutch", "/proc", "/sys" };
    for (size_t i = 0; i < HUTCH_COUNT(trees); i++)
        if (hutch__path_within(path, trees[i]))
            return true;
    return strcmp(path, "/") == 0 ||
           (hutch__path_within(path, "/dev") && !hutch__path_within(path, "/dev/shm"));
}

/* Other engines get the specs as they are. */
static const json_t *readable_mounts(const struct hutch__engine *engine, const json_t *options)
{
    return engine->capabilities & HUTCH_ENGINE_READS_MOUNTS ? json_object_get(options, "mounts")
                                                            : NULL;
}

static int claim(json_t *taken, const char *key, const char *value, hutch_error **err)
{
    struct hutch__path target = hutch__volume_target(value).path;
    if (is_reserved(target.text))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "option '%s': the container itself needs '%s'; choose another path inside", key,
            target.text);
    if (json_object_get(taken, target.text))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option '%s': two mounts have the path '%s' inside; keep one", key,
                           target.text);
    return json_object_set(taken, target.text, json_true()) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch__volumes_check_targets(const struct hutch__engine *engine, const json_t *options,
                                 hutch_error **err)
{
    json_auto_t *taken = json_object();
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(options, "volumes"), source, value)
        HUTCH_TRY(claim(taken, "volumes", json_string_value(value), err));
    json_object_foreach(json_object_get(options, "reviewVolumes"), source, value) {
        if (hutch__volume_target(json_string_value(value)).read_only)
            return hutch__fail(err, HUTCH_EINVALID,
                               "option 'reviewVolumes': a read-only one has nothing to review; "
                               "remove ':ro', or use `volumes`");
        HUTCH_TRY(claim(taken, "reviewVolumes", json_string_value(value), err));
    }
    size_t i;
    json_array_foreach(json_object_get(options, "tmpfs"), i, value)
        HUTCH_TRY(claim(taken, "tmpfs", json_string_value(value), err));
    json_array_foreach(readable_mounts(engine, options), i, value) {
        struct hutch__mount mount;
        HUTCH_TRY(hutch__mount_parse(json_string_value(value), &mount, err));
        HUTCH_TRY(claim(taken, "mounts", mount.target.text, err));
    }
    return 0;
}

static int resolve(const char *source, const char *home, struct hutch__path *real,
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
    HUTCH_TRY(resolve(source, home, &real, err));
    if (json_object_set_new(sources, source, json_string(real.text)) < 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the volume '%s' leads to a path that is not UTF-8; rename it", source);
    return 0;
}

static int check_count(const json_t *options, hutch_error **err)
{
    size_t count = json_object_size(json_object_get(options, "volumes")) +
                   json_object_size(json_object_get(options, "reviewVolumes")) +
                   json_array_size(json_object_get(options, "tmpfs")) +
                   json_array_size(json_object_get(options, "mounts"));
    if (count > MOUNTS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "`volumes`, `reviewVolumes`, `tmpfs` and `mounts` have %zu entries "
                           "together, and a sandbox takes at most %d; mount a parent directory "
                           "in the place of several",
                           count, MOUNTS_MAX);
    return 0;
}

int hutch__volumes_resolve(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    HUTCH_TRY(check_count(call->options, err));
    json_auto_t *sources = json_object();
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(call->options, "volumes"), source, value)
        HUTCH_TRY(add_source(sources, source, call->home.text, err));
    json_object_foreach(json_object_get(call->options, "reviewVolumes"), source, value)
        HUTCH_TRY(add_source(sources, source, call->home.text, err));
    size_t i;
    json_array_foreach(readable_mounts(call->engine, call->options), i, value) {
        struct hutch__mount mount;
        HUTCH_TRY(hutch__mount_parse(json_string_value(value), &mount, err));
        if (*mount.source.text)
            HUTCH_TRY(add_source(sources, mount.source.text, call->home.text, err));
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
        HUTCH_TRY(resolve(source, home, &real, err));
        if (!json_is_string(recorded) || strcmp(real.text, json_string_value(recorded)) != 0)
            return hutch__fail(err, HUTCH_ECONFIG_MISMATCH,
                               "the volume '%s' now leads to '%s', which is not where it led at "
                               "creation; restore it, or destroy the sandbox and create it again",
                               source, real.text);
    }
    return 0;
}

void hutch__volumes_warn(const json_t *options, const json_t *files, json_t *warnings)
{
    const char *source;
    json_t *target;
    json_object_foreach(json_object_get(options, "volumes"), source, target) {
        struct hutch__path real;
        if (hutch__volume_target(json_string_value(target)).read_only ||
            !realpath(source, real.text))
            continue;
        for (size_t i = 0; i < json_array_size(files); i++) {
            const char *file = json_string_value(json_array_get(files, i));
            HUTCH_AUTO_FREE char *shown = hutch__text_printable(file);
            if (shown && hutch__path_within(file, real.text))
                json_array_append_new(warnings,
                                      json_sprintf("'%s' lies in a writable volume, so a command "
                                                   "could change the next sandbox's options; move "
                                                   "it out",
                                                   shown));
        }
    }
}
