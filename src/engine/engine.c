#include "engine/engine.h"

#include <string.h>

#include "base/text.h"
#include "config/options.h"
#include "engine/cli/dialect.h"
#include "engine/embedded/embedded.h"
#include "engine/kubernetes/kubernetes.h"
#include "state/home.h"

enum { CALL_TIMEOUT_MS = 30000 };

/* The first is the platform's default. */
static const struct hutch__engine *const engines[] = {
#ifdef __linux__
    &hutch__engine_embedded,
#endif
    &hutch__engine_apple,
    &hutch__engine_docker,
    &hutch__engine_podman,
    &hutch__engine_kubernetes,
    NULL,
};

const struct hutch__engine *hutch__engine_at(size_t index)
{
    return index < HUTCH_COUNT(engines) ? engines[index] : NULL;
}

static int engine_named(const char *name, const struct hutch__engine **out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf known = { 0 };
    for (size_t i = 0; engines[i]; i++) {
        if (!name || strcmp(engines[i]->name, name) == 0) {
            *out = engines[i];
            return 0;
        }
        hutch__buf_printf(&known, "%s%s", i ? ", " : "", engines[i]->name);
    }
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "this hutch has no engine '%.100s'; set the option 'engine' or HUTCH_ENGINE "
                       "to one that it has: %s",
                       name, hutch__buf_text(&known));
}

int hutch__engine_choose(const json_t *options, const struct hutch__engine **out, hutch_error **err)
{
    const char *name = hutch__json_string_or(options, "engine", getenv("HUTCH_ENGINE"));
    return engine_named(name && *name ? name : NULL, out, err);
}

const struct hutch__support *hutch__engine_support(const struct hutch__engine *engine,
                                                   const char *key)
{
    static const struct hutch__support absent = { .refusal = "it has no such feature" };
    for (const struct hutch__support *row = engine->support; row->key; row++)
        if (strcmp(row->key, key) == 0)
            return row;
    return &absent;
}

static int check_option(const struct hutch__engine *engine, const struct hutch__option *option,
                        const char *text, const char *source, hutch_error **err)
{
    const struct hutch__support *row = hutch__engine_support(engine, option->public.key);
    if (!row->refusal || (row->only && text && strcmp(text, row->only) == 0))
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "the %s engine cannot honour option '%s' (%s%s): %s; remove it%s%s",
                       engine->name, option->public.key, source ? "" : "--",
                       source ? source : option->public.flag, row->refusal,
                       row->only ? ", or set it to " : "", row->only ? row->only : "");
}

int hutch__engine_check(const struct hutch__engine *engine, const json_t *options,
                        hutch_error **err)
{
    const char *transport = getenv("HUTCH_TRANSPORT");
    if (transport && *transport && strcmp(transport, "link") != 0 && strcmp(transport, "exec") != 0)
        return hutch__fail(err, HUTCH_EINVALID, "HUTCH_TRANSPORT must be link or exec");
    HUTCH_EACH_OPTION(option) {
        const json_t *value = json_object_get(options, option->public.key);
        if (!value && transport && *transport && strcmp(option->public.key, "transport") == 0)
            HUTCH_TRY(check_option(engine, option, transport, "HUTCH_TRANSPORT", err));
        if (!(option->traits & HUTCH_OPTION_LIBRARY) && !hutch__option_is_idle(option, value))
            HUTCH_TRY(check_option(engine, option, json_string_value(value), NULL, err));
    }
    return 0;
}

int hutch__refuse(const struct hutch__call *call, const char *key, const char *why,
                  hutch_error **err)
{
    return hutch__fail(err, HUTCH_EUNSUPPORTED, "the %s engine cannot honour option '%s': %s",
                       call->engine->name, key, why);
}

int hutch__conflicts_check(const struct hutch__call *call, hutch_error **err)
{
    const json_t *options = call->options;
    const char *network = hutch__json_string_or(options, "network", "");
    if (json_array_size(json_object_get(options, "publishedPorts")) &&
        (strcmp(network, "none") == 0 || strcmp(network, "host") == 0))
        return hutch__refuse(call, "publishedPorts",
                             "the sandbox has no network of its own; remove this or `network`",
                             err);
    bool sets_dns = json_array_size(json_object_get(options, "dns")) ||
                    json_array_size(json_object_get(options, "dnsSearch"));
    if (sets_dns && hutch__json_flag(options, "noDns"))
        return hutch__refuse(call, "noDns", "it contradicts `dns` and `dnsSearch`; remove one side",
                             err);
    if (sets_dns && strcmp(network, "none") == 0)
        return hutch__refuse(call, "dns", "the sandbox has no network; remove this or `network`",
                             err);
    if (json_object_get(options, "platform") &&
        (json_object_get(options, "arch") || json_object_get(options, "os")))
        return hutch__refuse(call, "platform", "it would win over `arch` and `os`; remove one side",
                             err);
    return 0;
}

struct hutch__path hutch__engine_user(const struct hutch__engine *engine, const char *user)
{
    if (strcmp(user, "host") != 0)
        return hutch__path("%s", user);
    return engine->capabilities & HUTCH_ENGINE_CALLER_IS_ROOT
               ? hutch__path("0:0")
               : hutch__path("%u:%u", geteuid(), getegid());
}

bool hutch__wants_plain(const json_t *options)
{
    const char *transport = hutch__json_string_or(options, "transport", getenv("HUTCH_TRANSPORT"));
    return transport && strcmp(transport, "exec") == 0;
}

int hutch__call_prepare(struct hutch__call *call, const char *location, hutch_error **err)
{
    const char *timeout = getenv("HUTCH_ENGINE_TIMEOUT");
    call->timeout_ms = CALL_TIMEOUT_MS;
    if (timeout && *timeout &&
        (!hutch__text_parse_duration(timeout, &call->timeout_ms) || !call->timeout_ms))
        return hutch__fail(err, HUTCH_EINVALID,
                           "HUTCH_ENGINE_TIMEOUT must be a duration above zero, such as 2m");
    return hutch__home_open(location, &call->home, err);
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
    return (struct hutch__lock_wait){ call->cancel, report_wait, (void *)call };
}

int hutch__call_lock(const struct hutch__call *call, struct hutch__lock *lock, const char *name,
                     hutch_error **err)
{
    struct hutch__lock_wait wait = hutch__call_lock_wait(call);
    return hutch__lock_await(lock, call->home.text, name, &wait, err);
}

void hutch__container_clear(struct hutch__container *container)
{
    json_decref(container->document);
    *container = (struct hutch__container){ 0 };
}
