/* The public calls on checkpoints. They check their arguments, and checkpoint/ does the work. */
#include "checkpoint/checkpoint.h"

#include "base/sized.h"
#include "config/values.h"
#include "sandbox/ownership.h"
#include "state/lock.h"

static int check_name(const char *name, hutch_error **err)
{
    if (name && hutch__is_id(name))
        return 0;
    return hutch__fail(err, HUTCH_EINVALID, "a checkpoint's name is 1 to 1024 bytes of text");
}

int hutch_checkpoint_save_with(hutch_sandbox *sandbox, const char *name,
                               const hutch_checkpoint_options *given, hutch_error **err)
{
    hutch_checkpoint_options options;
    HUTCH_TRY(hutch__sized_copy(&options, sizeof(options), given, err));
    HUTCH_TRY(hutch__flags_check(options.flags, HUTCH_CHECKPOINT_REVIEW, err));
    HUTCH_TRY(hutch__checkpoint_require_support(sandbox->engine, err));
    if (!name)
        name = sandbox->spec->checkpoint_name;
    if (!name)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the checkpoint needs a name; give one, or set `checkpointName`");
    HUTCH_TRY(check_name(name, err));

    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, options.cancel, &call, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__call_lock(&call, &lock, sandbox->container_name, err));
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, &call, &container, err));
    int r = hutch__checkpoint_save(&call, &container, name, &options, err);
    return r < 0 ? hutch__wrap(err, r, "cannot save checkpoint '%.200s'", name) : 0;
}

int hutch_checkpoint_save(hutch_sandbox *sandbox, const char *name, hutch_checkpoint_fn visit,
                          void *user_data, hutch_cancel *cancel, hutch_error **err)
{
    hutch_checkpoint_options options = HUTCH_CHECKPOINT_OPTIONS_INIT;
    options.cancel = cancel;
    options.on_checkpoint = visit;
    options.user_data = user_data;
    return hutch_checkpoint_save_with(sandbox, name, &options, err);
}

int hutch_checkpoint_list(const hutch_config *config, hutch_checkpoint_fn visit, void *user_data,
                          hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    HUTCH_TRY(hutch__checkpoint_require_support(call.engine, err));
    return hutch__checkpoint_list(&call, visit, user_data, err);
}

int hutch_checkpoint_remove(const hutch_config *config, const char *name, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    HUTCH_TRY(hutch__checkpoint_require_support(call.engine, err));
    HUTCH_TRY(check_name(name, err));
    return hutch__checkpoint_remove(&call, name, err);
}
