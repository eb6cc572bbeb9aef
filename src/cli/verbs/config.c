/* The verbs that describe options: config and schema. */
#include "base/buf.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

int verb_config(const struct invocation *call, hutch_error **err)
{
    char hash[HUTCH_CONFIG_HASH_SIZE];
    json_t *options = NULL;
    for (size_t i = 0; hutch_config_warning_at(call->config, i); i++)
        notice("warning: %s", hutch_config_warning_at(call->config, i));
    HUTCH_TRY(hutch_config_hash(call->config, hash, err));
    HUTCH_TRY(options_as_json(call, &options, err));
    return print_json(json_pack("{soss}", "config", options, "configHash", hash), err);
}

static int fail_unknown_provider(const char *id, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf known = { 0 };
    for (size_t i = 0; hutch_provider_at(i); i++)
        hutch__buf_printf(&known, "%s%s", i ? ", " : "", hutch_provider_at(i)->id);
    return hutch__fail(err, HUTCH_EINVALID, "there is no provider '%.100s'; choose from %s", id,
                       hutch__buf_text(&known));
}

int verb_schema(const struct invocation *call, hutch_error **err)
{
    const hutch_provider *provider = hutch_provider_find(call->operands[0]);
    if (call->operand_count && !provider)
        return fail_unknown_provider(call->operands[0], err);
    char *text;
    HUTCH_TRY(hutch_provider_schema(provider, &text, err));
    return print_json(parse_and_free_json(text), err);
}
