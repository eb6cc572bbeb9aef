/* The public calls on checkpoints. */
#include "config/restrictions.h"
#include "config/values.h"
#include "engine/checkpoint_store.h"
#include "sandbox/ownership.h"
#include "state/lock.h"
#include "wire/requests.h"

enum { SAVE_ATTEMPTS = 3 };

static int check(const struct hutch__engine *engine, const char *name, hutch_error **err)
{
    if (!engine->checkpoints)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine has no checkpoints; use the embedded engine",
                           engine->name);
    return name && hutch__is_id(name)
               ? 0
               : hutch__fail(err, HUTCH_EINVALID, "a checkpoint's name is 1 to 1024 bytes of text");
}

/* A container that is stopping may still write to its files, so wait until it has exited. */
static int save_stopped(const struct hutch__call *call, struct hutch__container *container,
                        const struct hutch__saving *saving, hutch_error **err)
{
    HUTCH_TRY(call->engine->stop(call, container, HUTCH_STOP_GRACE_MS, err));
    container->running = false;
    return call->engine->checkpoints->save(call, container, saving, err);
}

static int save_running(const struct hutch__call *call, struct hutch__container *container,
                        const struct hutch__saving *saving, hutch_error **err)
{
    int r = HUTCH_EIN_USE;
    for (int attempt = 0; r == HUTCH_EIN_USE && attempt < SAVE_ATTEMPTS; attempt++) {
        hutch__error_clear(err);
        r = call->engine->checkpoints->save(call, container, saving, err);
    }
    if (r != HUTCH_ELINK_LOST)
        return r;
    hutch__error_clear(err);
    return save_stopped(call, container, saving, err);
}

int hutch_checkpoint_save(hutch_sandbox *sandbox, const char *name, hutch_checkpoint_fn visit,
                          void *user_data, hutch_cancel *cancel, hutch_error **err)
{
    name = name ? name : sandbox->spec->checkpoint_name;
    if (!name && sandbox->engine->checkpoints)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the checkpoint needs a name; give one, or set `checkpointName`");
    HUTCH_TRY(check(sandbox->engine, name, err));
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__call_lock(&call, &lock, sandbox->container_name, err));
    HUTCH_TRY(hutch__sandbox_require_container(sandbox, &call, &container, err));

    HUTCH_AUTO(hutch__spec) saved = NULL;
    HUTCH_TRY(hutch__container_spec(&container, &saved, err));
    json_auto_t *restrictions = hutch__spec_restrictions(saved);
    if (!restrictions)
        return hutch__fail_memory(err);
    struct hutch__saving saving = {
        .name = name, .restrictions = restrictions, .visit = visit, .user_data = user_data
    };
    int r = container.running ? save_running(&call, &container, &saving, err)
                              : save_stopped(&call, &container, &saving, err);
    return r < 0 ? hutch__wrap(err, r, "cannot save checkpoint '%.200s'", name) : 0;
}

int hutch_checkpoint_list(const hutch_config *config, hutch_checkpoint_fn visit, void *user_data,
                          hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    HUTCH_TRY(check(call.engine, "any", err));
    call.user_data = user_data;
    return call.engine->checkpoints->list(&call, visit, err);
}

int hutch_checkpoint_remove(const hutch_config *config, const char *name, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &spec, &call, err));
    HUTCH_TRY(check(call.engine, name, err));
    return call.engine->checkpoints->remove(&call, name, err);
}
