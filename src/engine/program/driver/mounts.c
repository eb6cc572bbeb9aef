#include "engine/program/driver/mounts.h"

#include "egress/files.h"
#include "wire/gateway.h"

static int add_volumes(struct hutch__run_command *command, hutch_error **err)
{
    const struct hutch__call *call = command->call;
    const json_t *real_paths = json_object_get(command->request->manifest, "sources");
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        bool is_volume = mount->kind == HUTCH_MOUNT_BIND && !mount->text;
        if (!is_volume)
            continue;
        const char *source = hutch__json_string(real_paths, mount->source);
        if (!call->engine->dialect->add_bind_mount(&command->words, source, mount->target,
                                                   mount->read_only))
            return hutch__engine_refuse(
                call, err, mount->option,
                "a path that contains ':' must be a directory, and must not contain ',' or '='; "
                "rename '%s'",
                source);
    }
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
        if (spec->mounts.items[i].text)
            hutch__words_add(&command->words, "--mount=%s", spec->mounts.items[i].text);
    HUTCH_TRY(add_volumes(command, err));
    return spec->secrets.host_count ? add_trust_mount(command, err) : 0;
}
