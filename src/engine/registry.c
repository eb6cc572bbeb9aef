#include "engine/registry.h"

#include <string.h>

#include "config/options.h"
#include "engine/apple/apple.h"
#include "engine/docker/docker.h"
#include "engine/embedded/embedded.h"
#include "engine/kubernetes/kubernetes.h"
#include "engine/podman/podman.h"

/* The first engine is the platform's default. */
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

/* If `name` is NULL, this finds the default engine. */
static int find_engine(const char *name, const struct hutch__engine **out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf known_names = { 0 };
    for (size_t i = 0; engines[i]; i++) {
        if (!name || strcmp(engines[i]->name, name) == 0) {
            *out = engines[i];
            return 0;
        }
        hutch__buf_printf(&known_names, "%s%s", i ? ", " : "", engines[i]->name);
    }
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "this hutch has no engine '%.100s'; set the option 'engine' or HUTCH_ENGINE "
                       "to one that it has: %s",
                       name, hutch__buf_text(&known_names));
}

/* `text` is the option's value if that is a string, and otherwise NULL. `variable` names the
 * environment variable that the value came from, or is NULL if the option itself was set. */
static int check_option(const struct hutch__engine *engine, const struct hutch__option *option,
                        const char *text, const char *variable, hutch_error **err)
{
    const struct hutch__option_support *row = hutch__engine_support(engine, option->public.key);
    if (!row->refusal)
        return 0;
    if (row->only && text && strcmp(text, row->only) == 0)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf details = { 0 };
    if (variable)
        hutch__buf_printf(&details, "(%s)", variable);
    else
        hutch__buf_printf(&details, "(--%s)", option->public.flag);
    hutch__buf_printf(&details, ": %s; remove it", row->refusal);
    if (row->only)
        hutch__buf_printf(&details, ", or set it to %s", row->only);
    return hutch__fail(err, HUTCH_EUNSUPPORTED, "the %s engine cannot honour option '%s' %s",
                       engine->name, option->public.key, hutch__buf_text(&details));
}

static int check_options(const struct hutch__engine *engine, const struct hutch__spec *spec,
                         hutch_error **err)
{
    const struct hutch__option *transport = hutch__option_of_field(spec, &spec->transport);
    HUTCH_EACH_OPTION(option) {
        const char *text;
        /* The library implements an option with this trait itself, so it works on every engine. */
        if (option->traits & HUTCH_OPTION_LIBRARY)
            continue;
        if (hutch__option_is_set(option, spec, &text))
            HUTCH_TRY(check_option(engine, option, text, NULL, err));
        else if (option == transport && spec->transport)
            HUTCH_TRY(check_option(engine, option, spec->transport, "HUTCH_TRANSPORT", err));
    }
    return 0;
}

int hutch__engine_choose(const struct hutch__spec *spec, const struct hutch__engine **out,
                         hutch_error **err)
{
    HUTCH_TRY(find_engine(spec->engine, out, err));
    return check_options(*out, spec, err);
}
