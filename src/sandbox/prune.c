/* Removing what no sandbox needs. */
#include "sandbox/egress.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"
#include "sandbox/review.h"
#include "state/lock.h"

static bool is_abandoned(const struct hutch__container *container)
{
    return hutch__container_owner(container) && hutch__container_is_ephemeral(container) &&
           !container->running && !container->pending;
}

static int note_abandoned(void *names, const struct hutch__container *container, hutch_error **err)
{
    if (is_abandoned(container) && json_array_append_new(names, json_string(container->name)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int remove_abandoned(const struct hutch__call *call, const char *name, hutch_pruned_fn visit,
                            hutch_error **err)
{
    const struct hutch__engine *engine = call->engine;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_AUTO_CONTAINER(container);
    /* One that is being started looks stopped until its lock is free. */
    HUTCH_TRY(hutch__lock_take(&lock, call->home.text, name, call->cancel, err));
    HUTCH_TRY(engine->find(call, name, &container, err));
    if (!is_abandoned(&container) ||
        hutch__record_is_held(call->home.text, hutch__container_owner(&container)) ||
        hutch__review_guard(call, &container, NULL) < 0)
        return 0;
    HUTCH_TRY(engine->stop(call, &container, 0, err));
    hutch_pruned pruned = { "sandbox", hutch__container_owner(&container),
                            engine->measure ? engine->measure(call, name) : 0 };
    HUTCH_TRY(engine->remove(call, &container, err));
    hutch__record_remove(call, pruned.name, name);
    hutch__egress_forget(call, name);
    visit(call->user_data, &pruned);
    return 0;
}

static void tell_nobody(void *user_data, const hutch_pruned *pruned)
{
    (void)user_data;
    (void)pruned;
}

int hutch_prune(const hutch_config *config, hutch_pruned_fn visit, void *user_data,
                hutch_cancel *cancel, hutch_error **err)
{
    json_auto_t *options = NULL;
    json_auto_t *names = json_array();
    struct hutch__call call;
    HUTCH_TRY(hutch__config_call(config, &options, &call, err));
    call.cancel = cancel;
    call.user_data = user_data;
    visit = visit ? visit : tell_nobody;
    HUTCH_TRY(call.engine->list(&call, note_abandoned, names, err));
    for (size_t i = 0; i < json_array_size(names); i++)
        HUTCH_TRY(remove_abandoned(&call, json_string_value(json_array_get(names, i)), visit, err));
    return call.engine->prune ? call.engine->prune(&call, visit, err) : 0;
}
