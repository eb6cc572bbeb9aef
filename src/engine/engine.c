#include "engine/engine.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "config/stored.h"
#include "state/home.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    REFUSAL_SIZE = 4096,
};

const struct hutch__option_support *hutch__engine_support(const struct hutch__engine *engine,
                                                          const char *key)
{
    static const struct hutch__option_support absent = { .refusal =
                                                             "it does not support this option" };
    for (const struct hutch__option_support *row = engine->support; row->key; row++)
        if (strcmp(row->key, key) == 0)
            return row;
    return &absent;
}

int hutch__engine_refuse(const struct hutch__call *call, hutch_error **err, const char *key,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char why[REFUSAL_SIZE];
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    return hutch__fail(err, HUTCH_EUNSUPPORTED, "the %s engine cannot honour option '%s': %s",
                       call->engine->name, key, why);
}

int hutch__engine_user(const struct hutch__call *call, const char *user,
                       struct hutch__user_text *out, hutch_error **err)
{
    if (strcmp(user, "host") != 0) {
        snprintf(out->text, sizeof(out->text), "%s", user);
        return 0;
    }
    bool is_root = call->engine->capabilities & HUTCH_ENGINE_CALLER_IS_ROOT;
    if (call->engine->is_rootless && geteuid() != 0)
        HUTCH_TRY(call->engine->is_rootless(call, &is_root, err));
    snprintf(out->text, sizeof(out->text), "%u:%u", is_root ? 0 : geteuid(),
             is_root ? 0 : getegid());
    return 0;
}

int hutch__call_prepare(struct hutch__call *call, const char *location, hutch_error **err)
{
    const char *timeout = getenv("HUTCH_ENGINE_TIMEOUT");
    call->timeout_ms = DEFAULT_TIMEOUT_MS;
    if (timeout && *timeout &&
        (!hutch__text_parse_duration(timeout, &call->timeout_ms) || !call->timeout_ms))
        return hutch__fail(err, HUTCH_EINVALID,
                           "HUTCH_ENGINE_TIMEOUT must be a duration above zero, such as 2m");
    return hutch__home_open(location, &call->home, err);
}

struct hutch__call *hutch__call_without_cancel(const struct hutch__call *call)
{
    struct hutch__call *copy = malloc(sizeof(*copy));
    if (copy) {
        *copy = *call;
        copy->cancel = NULL;
    }
    return copy;
}

void hutch__call_progress(const struct hutch__call *call, const char *step, uint64_t bytes)
{
    if (call->on_progress)
        call->on_progress(call->user_data, step, bytes);
}

static void report_wait(void *context, const char *message)
{
    const struct hutch__call *call = context;
    if (call->on_warning)
        call->on_warning(call->warning_data, message);
    else
        hutch__call_progress(call, message, 0);
}

struct hutch__lock_wait hutch__call_lock_wait(const struct hutch__call *call)
{
    return (struct hutch__lock_wait){ .cancel = call->cancel,
                                      .on_waiting = report_wait,
                                      .user_data = (void *)call };
}

int hutch__call_lock(const struct hutch__call *call, struct hutch__lock *lock, const char *name,
                     hutch_error **err)
{
    struct hutch__lock_wait wait = hutch__call_lock_wait(call);
    return hutch__lock_await(lock, call->home.text, name, &wait, err);
}

int hutch__container_spec(const struct hutch__container *container, struct hutch__spec **out,
                          hutch_error **err)
{
    return hutch__spec_from_manifest(json_object_get(container->manifest, "config"), out, err);
}

void hutch__container_clear(struct hutch__container *container)
{
    json_decref(container->document);
    *container = (struct hutch__container){ 0 };
}
