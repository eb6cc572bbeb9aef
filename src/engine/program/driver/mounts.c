#include "engine/program/driver/mounts.h"

#include <string.h>

#include "base/text.h"
#include "egress/files.h"
#include "engine/review_ops.h"
#include "state/cover.h"
#include "wire/gateway.h"

static int add_bind(struct hutch__run_command *command, const char *option, const char *source,
                    const char *target, bool read_only, hutch_error **err)
{
    const struct hutch__call *call = command->call;
    if (call->engine->dialect->add_bind_mount(&command->words, source, target, read_only))
        return 0;
    return hutch__engine_refuse(call, err, option,
                                "a path that contains ':' must be a directory, and must not "
                                "contain ',' or '='; rename '%s'",
                                source);
}

/* Mounts the volume that holds hutch's state, as state/cover.h describes. The engines sort mounts
 * by the depth of their targets, so the order of the flags does not matter. */
static int add_covered_volume(struct hutch__run_command *command, const struct hutch__mount *mount,
                              const char *source, const json_t *cover, hutch_error **err)
{
    HUTCH_TRY(add_bind(command, mount->option, source, mount->target, true, err));
    const char *state_inside = hutch__json_string(cover, "path");
    if (state_inside) {
        struct hutch__path empty;
        HUTCH_TRY(hutch__cover_make_directory(command->call->home.text, &empty, err));
        HUTCH_TRY(add_bind(command, mount->option, empty.text, state_inside, true, err));
    }
    size_t i;
    json_t *name;
    json_array_foreach(json_object_get(cover, "writable"), i, name) {
        HUTCH_AUTO_FREE char *from = hutch__text_format("%s/%s", source, json_string_value(name));
        HUTCH_AUTO_FREE char *to =
            hutch__text_format("%s/%s", mount->target, json_string_value(name));
        if (!from || !to)
            return hutch__fail_memory(err);
        HUTCH_TRY(add_bind(command, mount->option, from, to, false, err));
    }
    return 0;
}

static int add_clone(struct hutch__run_command *command, const struct hutch__mount *mount,
                     hutch_error **err)
{
    const struct hutch__call *call = command->call;
    struct hutch__path clone =
        hutch__review_clone_path(call, command->request->name, mount->target);
    if (!call->engine->dialect->add_bind_mount(&command->words, clone.text, mount->target, false))
        return hutch__engine_refuse(call, err, mount->option,
                                    "it cannot mount the project's copy if HUTCH_HOME has ':' and "
                                    "either path has ',' or '='; "
                                    "choose another HUTCH_HOME");
    return 0;
}

static int add_mount(struct hutch__run_command *command, const struct hutch__mount *mount,
                     hutch_error **err)
{
    const json_t *manifest = command->request->manifest;
    const json_t *cover = json_object_get(manifest, HUTCH_COVER_MEMBER);
    if (mount->kind == HUTCH_MOUNT_REVIEW)
        return add_clone(command, mount, err);
    if (mount->kind == HUTCH_MOUNT_BIND) {
        const char *source =
            hutch__json_string(json_object_get(manifest, "sources"), mount->source);
        if (strcmp(mount->source, hutch__json_string_or(cover, "source", "")) == 0)
            return add_covered_volume(command, mount, source, cover, err);
        if (!mount->text)
            return add_bind(command, mount->option, source, mount->target, mount->read_only, err);
    }
    if (mount->text)
        hutch__words_add(&command->words, "--mount=%s", mount->text);
    else if (mount->kind == HUTCH_MOUNT_NAMED)
        hutch__words_add(&command->words, "--volume=%s:%s%s", mount->name, mount->target,
                         mount->read_only ? ":ro" : "");
    return 0;
}

static int add_trust_mount(struct hutch__run_command *command, hutch_error **err)
{
    const struct hutch__call *call = command->call;
    struct hutch__path source =
        hutch__egress_path(call, command->request->name, HUTCH_EGRESS_TRUST);
    if (!call->engine->dialect->add_bind_mount(&command->words, source.text, HUTCH_TRUST_MOUNT,
                                               true))
        return hutch__engine_refuse(call, err, "secrets",
                                    "it cannot mount a path that has both ':' and ',' or '='; "
                                    "choose another HUTCH_HOME");
    return 0;
}

int hutch__driver_add_mounts(struct hutch__run_command *command, hutch_error **err)
{
    const struct hutch__spec *spec = command->call->spec;
    for (size_t i = 0; i < spec->mounts.count; i++)
        HUTCH_TRY(add_mount(command, &spec->mounts.items[i], err));
    return spec->secrets.host_count ? add_trust_mount(command, err) : 0;
}
