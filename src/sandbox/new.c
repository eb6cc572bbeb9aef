/* Making a sandbox object from a caller's config. Nothing is created in the engine until the object
 * is started. open.c makes an object for a sandbox that already exists. */
#include <stdio.h>

#include "base/digest.h"
#include "config/checks.h"
#include "config/config.h"
#include "engine/registry.h"
#include "sandbox/fork.h"
#include "sandbox/mounts/worktrees.h"
#include "sandbox/ownership.h"
#include "sandbox/volumes.h"

enum { GENERATED_ID_DIGITS = 12 };

/* Makes a copy of the spec that names its engine, and that has an id. */
static int complete_spec(const struct hutch__spec *spec, const struct hutch__engine *engine,
                         struct hutch__spec **out, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) with_id = NULL;
    if (!spec->id) {
        struct hutch__hex digits;
        HUTCH_TRY(hutch__random_hex(&digits, GENERATED_ID_DIGITS, err));
        char id[sizeof("hutch-") + sizeof(digits.text)];
        snprintf(id, sizeof(id), "hutch-%s", digits.text);
        HUTCH_TRY(hutch__spec_with_text(spec, &spec->id, id, &with_id, err));
        spec = with_id;
    }
    return hutch__spec_with_text(spec, &spec->engine, engine->name, out, err);
}

static int report_config_warnings(const hutch_sandbox *sandbox, const hutch_config *config,
                                  hutch_error **err)
{
    if (!config || !sandbox->callbacks.on_warning)
        return 0;
    json_auto_t *warnings = hutch__json_copy(config->warnings);
    hutch__volumes_warn_of_writable_config(sandbox->spec, config->files, &warnings);
    hutch__volumes_warn_of_names(sandbox->spec, &warnings);
    hutch__worktrees_warn(sandbox->spec, &warnings);
    if (!warnings)
        return hutch__fail_memory(err);
    size_t i;
    json_t *warning;
    json_array_foreach(warnings, i, warning)
        sandbox->callbacks.on_warning(sandbox->callbacks.user_data, json_string_value(warning));
    return 0;
}

int hutch_sandbox_new(hutch_sandbox **out, const hutch_config *config,
                      const hutch_sandbox_options *options, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) given = NULL;
    const struct hutch__engine *engine;
    HUTCH_TRY(hutch__spec_new(config, &given, err));
    HUTCH_TRY(hutch__engine_choose(given, &engine, err));
    HUTCH_TRY(
        hutch__spec_check_mounts(given, engine->capabilities & HUTCH_ENGINE_PARSES_MOUNTS, err));
    HUTCH_TRY(hutch__spec_check_guest_features(given, err));

    struct hutch__spec *spec = NULL;
    HUTCH_TRY(complete_spec(given, engine, &spec, err));
    struct hutch__container_name name =
        hutch__container_name(engine, spec->name ? spec->name : spec->id);
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(hutch__sandbox_make(&sandbox, engine, spec, name.text, options, err));
    hutch__fork_inherit_before_start(sandbox);
    HUTCH_TRY(report_config_warnings(sandbox, config, err));
    *out = HUTCH_TAKE(sandbox);
    return 0;
}
