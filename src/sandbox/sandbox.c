#include "sandbox/sandbox.h"

#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/digest.h"
#include "base/sized.h"
#include "link/exchange.h"
#include "sandbox/attendance.h"
#include "sandbox/fork.h"
#include "sandbox/ownership.h"
#include "sandbox/volumes.h"
#include "state/home.h"

enum {
    TURN_POLL_MS = 2,
    /* It may still be on its way in. */
    TETHER_EXIT_MS = 2000,
};

int hutch__sandbox_make(hutch_sandbox **out, const struct hutch__engine *engine, json_t *options,
                        const char *container_name, const hutch_sandbox_options *callbacks,
                        hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = calloc(1, sizeof(*sandbox));
    if (!sandbox)
        return hutch__fail_memory(err);
    pthread_mutex_init(&sandbox->mutex, NULL);
    sandbox->tether = HUTCH_NO_CHILD;
    sandbox->owner_lock = -1;
    sandbox->engine = engine;
    sandbox->own_options = json_incref(options);
    sandbox->options = options;
    sandbox->made_at_us = hutch__clock_us(CLOCK_REALTIME);
    snprintf(sandbox->container_name, sizeof(sandbox->container_name), "%s", container_name);
    if (json_object_set_new(options, "engine", json_string(engine->name)) < 0)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__sized_copy(&sandbox->callbacks, sizeof(sandbox->callbacks), callbacks, err));
    HUTCH_TRY(hutch__flags_check(
        sandbox->callbacks.flags,
        HUTCH_SANDBOX_EPHEMERAL | HUTCH_SANDBOX_MANUAL_START | HUTCH_SANDBOX_PERMANENT, err));
    if (sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL &&
        sandbox->callbacks.flags & HUTCH_SANDBOX_PERMANENT)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "HUTCH_SANDBOX_EPHEMERAL contradicts HUTCH_SANDBOX_PERMANENT; give one of them");
    HUTCH_TRY(hutch__home_locate(&sandbox->home, err));
    *out = HUTCH_TAKE(sandbox);
    return 0;
}

int hutch__sandbox_set_options(hutch_sandbox *sandbox, json_t *options, hutch_error **err)
{
    if (json_equal(options, sandbox->options))
        return 0;
    if (!sandbox->versions)
        sandbox->versions = json_array();
    if (json_array_append(sandbox->versions, options) < 0)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__options_hash(options, sandbox->hash, err));
    sandbox->options = options;
    return 0;
}

static int ensure_id(json_t *options, hutch_error **err)
{
    if (json_object_get(options, "id"))
        return 0;
    struct hutch__hex digits;
    HUTCH_TRY(hutch__random_hex(&digits, 12, err));
    if (json_object_set_new(options, "id", json_sprintf("hutch-%s", digits.text)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static void warn(const hutch_sandbox *sandbox, const hutch_config *config)
{
    if (!config || !sandbox->callbacks.on_warning)
        return;
    json_auto_t *warnings = hutch__json_copy(config->warnings);
    hutch__volumes_warn(sandbox->options, config->files, warnings);
    size_t i;
    json_t *warning;
    json_array_foreach(warnings, i, warning)
        sandbox->callbacks.on_warning(sandbox->callbacks.user_data, json_string_value(warning));
}

int hutch_sandbox_new(hutch_sandbox **out, const hutch_config *config,
                      const hutch_sandbox_options *options, hutch_error **err)
{
    json_auto_t *values = NULL;
    const struct hutch__engine *engine;
    HUTCH_TRY(hutch__config_options(config, &values, err));
    HUTCH_TRY(hutch__engine_choose(values, &engine, err));
    HUTCH_TRY(hutch__engine_check(engine, values, err));
    HUTCH_TRY(hutch__volumes_check_targets(engine, values, err));
    HUTCH_TRY(hutch__attendance_check(values, err));
    HUTCH_TRY(ensure_id(values, err));

    const char *name = hutch__json_string_or(values, "name", hutch__json_string(values, "id"));
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(hutch__sandbox_make(&sandbox, engine, values,
                                  hutch__container_name(engine, name).text, options, err));
    HUTCH_TRY(hutch__options_hash(values, sandbox->hash, err));
    if (!(sandbox->given = config ? json_deep_copy(config->values) : json_object()))
        return hutch__fail_memory(err);
    hutch__fork_inherit_early(sandbox);
    warn(sandbox, config);
    *out = HUTCH_TAKE(sandbox);
    return 0;
}

void hutch_sandbox_free(hutch_sandbox *sandbox)
{
    if (!sandbox)
        return;
    hutch__route_clear(&sandbox->route);
    hutch__child_end(&sandbox->tether, TETHER_EXIT_MS);
    hutch__close(&sandbox->owner_lock);
    json_decref(sandbox->own_options);
    json_decref(sandbox->given);
    json_decref(sandbox->versions);
    pthread_mutex_destroy(&sandbox->mutex);
    free(sandbox);
}

const char *hutch_sandbox_id(const hutch_sandbox *sandbox)
{
    return hutch__json_string(sandbox->own_options, "id");
}

const char *hutch_sandbox_name(const hutch_sandbox *sandbox)
{
    return sandbox->engine->sandbox_name;
}

const char *hutch_sandbox_provider(const hutch_sandbox *sandbox)
{
    return sandbox->engine->provider;
}

const char *hutch_sandbox_container_name(const hutch_sandbox *sandbox)
{
    return sandbox->container_name;
}

const char *hutch_sandbox_working_dir(const hutch_sandbox *sandbox)
{
    return hutch__json_string(sandbox->options, "workingDir");
}

bool hutch_sandbox_supports(const hutch_sandbox *sandbox, const char *key)
{
    const struct hutch__option *option;
    if (hutch__option_find(key, &option, NULL) < 0)
        return false;
    const struct hutch__support *support =
        hutch__engine_support(sandbox->engine, option->public.key);
    return option->traits & HUTCH_OPTION_LIBRARY || !support->refusal || support->only;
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
                                 .options = sandbox->options,
                                 .cancel = cancel,
                                 .on_progress = sandbox->callbacks.on_progress,
                                 .user_data = sandbox->callbacks.user_data,
                                 .on_warning = sandbox->callbacks.on_warning,
                                 .warning_data = sandbox->callbacks.user_data };
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    return hutch__call_prepare(out, sandbox->home.text, err);
}

int hutch__config_call(const hutch_config *config, json_t **options, struct hutch__call *out,
                       hutch_error **err)
{
    struct hutch__path home;
    HUTCH_TRY(hutch__config_options(config, options, err));
    *out = (struct hutch__call){ .options = *options };
    HUTCH_TRY(hutch__engine_choose(*options, &out->engine, err));
    HUTCH_TRY(hutch__engine_check(out->engine, *options, err));
    HUTCH_TRY(hutch__home_locate(&home, err));
    return hutch__call_prepare(out, home.text, err);
}

int hutch__turn_take(hutch_sandbox *sandbox, const hutch_cancel *cancel, hutch_error **err)
{
    for (;;) {
        pthread_mutex_lock(&sandbox->mutex);
        bool free_now = !sandbox->in_turn;
        if (free_now)
            sandbox->turn_holder = pthread_self();
        sandbox->in_turn = true;
        bool ours = pthread_equal(sandbox->turn_holder, pthread_self());
        pthread_mutex_unlock(&sandbox->mutex);
        if (free_now)
            return 0;
        if (ours)
            return hutch__fail(
                err, HUTCH_EINVALID,
                "a progress or warning callback cannot start, stop or destroy its own sandbox; "
                "trigger a cancel token instead");
        HUTCH_TRY(hutch__cancel_sleep(cancel, TURN_POLL_MS, err));
    }
}

void hutch__turn_end(hutch_sandbox *sandbox, hutch_status status)
{
    pthread_mutex_lock(&sandbox->mutex);
    sandbox->status = status;
    sandbox->in_turn = false;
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
    /* The caller's reference keeps this from closing anything under the lock. */
    if (sandbox->route.link == route->link &&
        sandbox->route.plain.document == route->plain.document) {
        hutch__route_clear(&sandbox->route);
        if (sandbox->status == HUTCH_STATUS_RUNNING)
            sandbox->status = HUTCH_STATUS_STOPPED;
    }
    pthread_mutex_unlock(&sandbox->mutex);
}

int hutch__sandbox_reach(hutch_sandbox *sandbox, const struct hutch__call *call,
                         const struct hutch__container *container, struct hutch__route *out,
                         hutch_error **err)
{
    *out = hutch__sandbox_route(sandbox);
    if (out->link && hutch__link_answers(out->link))
        return 0;
    bool plain = out->plain.document || hutch__wants_plain(sandbox->options);
    hutch__route_clear(out);
    int r = plain ? HUTCH_EENGINE_FAILED : hutch__route_by_link(call, container, 0, out, err);
    if (r != HUTCH_EENGINE_FAILED || !call->engine->exec)
        return r;
    hutch__error_clear(err);
    hutch__route_plain(container, out);
    return 0;
}
