/* The public calls on checkpoints. */
#include "config/specs.h"
#include "link/exchange.h"
#include "sandbox/ownership.h"
#include "state/lock.h"

/* Holds every process of the sandbox still while its stream is open. */
struct pause {
    struct hutch__route route;
    struct hutch__request request;
    struct hutch__exchange exchange;
};

static void resume(void *context)
{
    struct pause *pause = context;
    if (pause->exchange.request)
        hutch__exchange_clear(&pause->exchange);
    hutch__request_clear(&pause->request);
    hutch__route_clear(&pause->route);
    *pause = (struct pause){ 0 };
}

static void pause_clear(struct pause *pause)
{
    resume(pause);
}

static int hold_still(hutch_sandbox *sandbox, const struct hutch__call *call,
                      const struct hutch__container *container, struct pause *pause,
                      hutch_error **err)
{
    HUTCH_TRY(hutch__sandbox_reach(sandbox, call, container, &pause->route, err));
    pause->request = (struct hutch__request){ .kind = HUTCH_REQUEST_FREEZE,
                                              .limit_ms = call->timeout_ms,
                                              .cancel = call->cancel };
    hutch__exchange_init(&pause->exchange, pause->route.link, &pause->request);
    while (!pause->exchange.accepted) {
        HUTCH_TRY(hutch__exchange_send(&pause->exchange, err));
        int r = hutch__exchange_wait(&pause->exchange, UINT64_MAX, err);
        if (r != 0)
            return r < 0 ? r : hutch__fail_bad_answer(err);
    }
    return 0;
}

static int check(const struct hutch__engine *engine, const char *name, hutch_error **err)
{
    if (!engine->save_checkpoint)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine has no checkpoints; use the embedded engine",
                           engine->name);
    return name && hutch__is_id(name)
               ? 0
               : hutch__fail(err, HUTCH_EINVALID, "a checkpoint's name is 1 to 1024 bytes of text");
}

int hutch_checkpoint_save(hutch_sandbox *sandbox, const char *name, hutch_checkpoint_fn visit,
                          void *user_data, hutch_cancel *cancel, hutch_error **err)
{
    name = name ? name : hutch__json_string(sandbox->options, "checkpointName");
    if (!name && sandbox->engine->save_checkpoint)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the checkpoint needs a name; give one, or set `checkpointName`");
    HUTCH_TRY(check(sandbox->engine, name, err));
    struct hutch__call call;
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    call.user_data = user_data;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__lock_take(&lock, call.home.text, sandbox->container_name, cancel, err));
    HUTCH_TRY(hutch__find_existing(sandbox, &call, &container, err));

    HUTCH_CLEANUP(pause_clear) struct pause pause = { 0 };
    int r = container.running ? hold_still(sandbox, &call, &container, &pause, err) : 0;
    /* One that has stopped, or is stopping by itself, is still once it has gone. */
    if (!container.running || r == HUTCH_ELINK_LOST || pause.request.may_repeat) {
        hutch__error_clear(err);
        r = call.engine->stop(&call, &container, HUTCH_STOP_GRACE_MS, err);
    }
    if (r == 0)
        r = call.engine->save_checkpoint(
            &call, &container, &(struct hutch__saving){ name, resume, &pause, visit }, err);
    return r < 0 ? hutch__wrap(err, r, "cannot save checkpoint '%.200s'", name) : 0;
}

int hutch_checkpoint_list(const hutch_config *config, hutch_checkpoint_fn visit, void *user_data,
                          hutch_error **err)
{
    json_auto_t *options = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &options, &call, err));
    HUTCH_TRY(check(call.engine, "any", err));
    call.user_data = user_data;
    return call.engine->list_checkpoints(&call, visit, err);
}

int hutch_checkpoint_remove(const hutch_config *config, const char *name, hutch_error **err)
{
    json_auto_t *options = NULL;
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &options, &call, err));
    HUTCH_TRY(check(call.engine, name, err));
    return call.engine->remove_checkpoint(&call, name, err);
}
