#include "sandbox/sandbox.h"

#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/sized.h"
#include "config/options.h"
#include "config/secrets.h"
#include "engine/registry.h"
#include "link/exchange.h"
#include "state/home.h"

enum {
    TRANSITION_POLL_MS = 2,
    /* How long hutch_sandbox_free() waits for `keepalive` before killing it. The engine may not
     * have started that shell yet, and the shell needs time to stop the container. */
    KEEPALIVE_EXIT_MS = 2000,
};

struct hutch__inherited_spec {
    struct hutch__inherited_spec *next;
    struct hutch__spec *spec;
};

int hutch__sandbox_make(hutch_sandbox **out, const struct hutch__engine *engine,
                        struct hutch__spec *spec, const char *container_name,
                        const hutch_sandbox_options *callbacks, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = calloc(1, sizeof(*sandbox));
    if (!sandbox) {
        hutch__spec_free(spec);
        return hutch__fail_memory(err);
    }
    pthread_mutex_init(&sandbox->mutex, NULL);
    sandbox->keepalive = HUTCH_NO_CHILD;
    sandbox->owner_lock = -1;
    sandbox->engine = engine;
    sandbox->own_spec = spec;
    sandbox->spec = spec;
    sandbox->made_at_us = hutch__clock_us(CLOCK_REALTIME);
    snprintf(sandbox->container_name, sizeof(sandbox->container_name), "%s", container_name);
    HUTCH_TRY(hutch__sized_copy(&sandbox->callbacks, sizeof(sandbox->callbacks), callbacks, err));
    HUTCH_TRY(hutch__flags_check(sandbox->callbacks.flags,
                                 HUTCH_SANDBOX_EPHEMERAL | HUTCH_SANDBOX_MANUAL_START |
                                     HUTCH_SANDBOX_PERMANENT | HUTCH_SANDBOX_CREATE_ONCE |
                                     HUTCH_SANDBOX_NO_CREATE,
                                 err));
    if (sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL &&
        sandbox->callbacks.flags & HUTCH_SANDBOX_PERMANENT)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "HUTCH_SANDBOX_EPHEMERAL contradicts HUTCH_SANDBOX_PERMANENT; give one of them");
    HUTCH_TRY(hutch__home_locate(&sandbox->home, err));
    for (size_t i = 0; i < spec->secrets.values.count; i++) {
        const struct hutch__pair *given = &spec->secrets.values.items[i];
        HUTCH_TRY(hutch__secret_check_value(spec, given->name, given->value, err));
        HUTCH_TRY(
            hutch__gateway_client_set_value(&sandbox->gateway, given->name, given->value, err));
    }
    *out = HUTCH_TAKE(sandbox);
    return 0;
}

int hutch__sandbox_adopt_spec(hutch_sandbox *sandbox, struct hutch__spec *spec, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) adopted = spec;
    if (hutch__spec_equal(adopted, sandbox->spec))
        return 0;
    struct hutch__inherited_spec *entry = malloc(sizeof(*entry));
    if (!entry)
        return hutch__fail_memory(err);
    entry->next = sandbox->inherited_specs;
    entry->spec = HUTCH_TAKE(adopted);
    sandbox->inherited_specs = entry;
    sandbox->spec = entry->spec;
    return 0;
}

void hutch_sandbox_free(hutch_sandbox *sandbox)
{
    if (!sandbox)
        return;
    hutch__gateway_client_clear(&sandbox->gateway);
    hutch__route_clear(&sandbox->route);
    hutch__child_end(&sandbox->keepalive, KEEPALIVE_EXIT_MS);
    hutch__close(&sandbox->owner_lock);
    free(sandbox->fork_image);
    hutch__spec_free(sandbox->own_spec);
    while (sandbox->inherited_specs) {
        struct hutch__inherited_spec *entry = sandbox->inherited_specs;
        sandbox->inherited_specs = entry->next;
        hutch__spec_free(entry->spec);
        free(entry);
    }
    pthread_mutex_destroy(&sandbox->mutex);
    free(sandbox);
}

const char *hutch_sandbox_id(const hutch_sandbox *sandbox)
{
    return sandbox->own_spec->id;
}

const char *hutch_sandbox_name(const hutch_sandbox *sandbox)
{
    return sandbox->engine->sandbox_name;
}

const char *hutch_sandbox_provider(const hutch_sandbox *sandbox)
{
    return sandbox->engine->provider;
}

const char *hutch_sandbox_engine(const hutch_sandbox *sandbox)
{
    return sandbox->engine->name;
}

const char *hutch_sandbox_container_name(const hutch_sandbox *sandbox)
{
    return sandbox->container_name;
}

const char *hutch_sandbox_working_dir(const hutch_sandbox *sandbox)
{
    return sandbox->spec->working_dir;
}

uint64_t hutch_sandbox_timeout_ms(const hutch_sandbox *sandbox)
{
    return sandbox->spec->timeout_ms ? sandbox->spec->timeout_ms : HUTCH_NO_TIMEOUT;
}

bool hutch_sandbox_supports(const hutch_sandbox *sandbox, const char *key)
{
    const struct hutch__option *option;
    if (hutch__option_find(key, &option, NULL) < 0)
        return false;
    const struct hutch__option_support *support =
        hutch__engine_support(sandbox->engine, option->public.key);
    return option->traits & HUTCH_OPTION_LIBRARY || !support->refusal || support->only;
}

unsigned hutch_sandbox_engine_traits(const hutch_sandbox *sandbox)
{
    unsigned traits = 0;
    if (sandbox->engine->capabilities & HUTCH_ENGINE_HAS_HOST_IMAGE)
        traits |= HUTCH_TRAIT_HOST_IMAGE;
    if (sandbox->engine->capabilities & HUTCH_ENGINE_RUNS_VIRTUAL_MACHINES)
        traits |= HUTCH_TRAIT_VIRTUAL_MACHINE;
    return traits;
}

const char *hutch_status_name(hutch_status status)
{
    static const char *const names[] = { "pending", "starting",   "running",   "stopping",
                                         "stopped", "destroying", "destroyed", "error" };
    return (size_t)status < HUTCH_COUNT(names) ? names[status] : "unknown";
}

hutch_status hutch_sandbox_status(hutch_sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->mutex);
    hutch_status status = sandbox->status;
    pthread_mutex_unlock(&sandbox->mutex);
    return status;
}

void hutch__sandbox_set_status(hutch_sandbox *sandbox, hutch_status status)
{
    pthread_mutex_lock(&sandbox->mutex);
    sandbox->status = status;
    pthread_mutex_unlock(&sandbox->mutex);
}

bool hutch__sandbox_makes_permanent(const hutch_sandbox *sandbox)
{
    if (sandbox->opened)
        return sandbox->callbacks.flags & HUTCH_SANDBOX_PERMANENT;
    return !(sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL);
}

int hutch__sandbox_call(const hutch_sandbox *sandbox, const hutch_cancel *cancel,
                        struct hutch__call *out, hutch_error **err)
{
    *out = (struct hutch__call){ .engine = sandbox->engine,
                                 .spec = sandbox->spec,
                                 .cancel = cancel,
                                 .on_progress = sandbox->callbacks.on_progress,
                                 .user_data = sandbox->callbacks.user_data,
                                 .on_warning = sandbox->callbacks.on_warning,
                                 .warning_data = sandbox->callbacks.user_data };
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    return hutch__call_prepare(out, sandbox->home.text, err);
}

int hutch__config_call(const hutch_config *config, struct hutch__spec **spec,
                       struct hutch__call *out, hutch_error **err)
{
    struct hutch__path home;
    HUTCH_TRY(hutch__spec_new(config, spec, err));
    *out = (struct hutch__call){ .spec = *spec };
    HUTCH_TRY(hutch__engine_choose(*spec, &out->engine, err));
    HUTCH_TRY(hutch__home_locate(&home, err));
    return hutch__call_prepare(out, home.text, err);
}

int hutch__transition_begin(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err)
{
    for (;;) {
        pthread_mutex_lock(&sandbox->mutex);
        bool is_free = !sandbox->in_transition;
        if (is_free)
            sandbox->transition_thread = pthread_self();
        sandbox->in_transition = true;
        bool is_this_thread = pthread_equal(sandbox->transition_thread, pthread_self());
        pthread_mutex_unlock(&sandbox->mutex);
        if (is_free)
            return 0;
        if (is_this_thread)
            return hutch__fail(
                err, HUTCH_EINVALID,
                "a progress or warning callback cannot start, stop or destroy its own sandbox; "
                "trigger a cancel token instead");
        HUTCH_TRY(hutch__cancel_sleep(cancel, TRANSITION_POLL_MS, err));
    }
}

void hutch__transition_end(hutch_sandbox *sandbox, hutch_status status)
{
    pthread_mutex_lock(&sandbox->mutex);
    sandbox->status = status;
    sandbox->in_transition = false;
    pthread_mutex_unlock(&sandbox->mutex);
}

struct hutch__route hutch__sandbox_route(hutch_sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->mutex);
    struct hutch__route route = hutch__route_share(&sandbox->route);
    pthread_mutex_unlock(&sandbox->mutex);
    return route;
}

void hutch__sandbox_set_route(hutch_sandbox *sandbox, const struct hutch__route *route)
{
    pthread_mutex_lock(&sandbox->mutex);
    struct hutch__route old = sandbox->route;
    sandbox->route = route ? hutch__route_share(route) : (struct hutch__route){ 0 };
    pthread_mutex_unlock(&sandbox->mutex);
    hutch__route_clear(&old);
}

void hutch__sandbox_forget_route(hutch_sandbox *sandbox, const struct hutch__route *route)
{
    pthread_mutex_lock(&sandbox->mutex);
    /* The caller still has a reference, so this closes nothing while the mutex is held. */
    if (sandbox->route.link == route->link &&
        sandbox->route.exec_container.document == route->exec_container.document) {
        hutch__route_clear(&sandbox->route);
        if (sandbox->status == HUTCH_STATUS_RUNNING)
            sandbox->status = HUTCH_STATUS_STOPPED;
    }
    pthread_mutex_unlock(&sandbox->mutex);
}

int hutch__sandbox_connect(hutch_sandbox *sandbox, const struct hutch__call *call,
                           const struct hutch__container *container, struct hutch__route *out,
                           hutch_error **err)
{
    *out = hutch__sandbox_route(sandbox);
    if (out->link && hutch__link_answers(out->link))
        return 0;
    bool uses_exec = out->exec_container.document || sandbox->spec->wants_exec_transport;
    hutch__route_clear(out);
    if (!uses_exec) {
        int r = hutch__route_by_link(call, container, 0, out, err);
        if (r != HUTCH_EENGINE_FAILED || !call->engine->exec)
            return r;
        hutch__error_clear(err);
    }
    hutch__route_by_exec(container, out);
    return 0;
}
