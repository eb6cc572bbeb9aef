#include "egress/client.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "config/secrets.h"
#include "egress/files.h"
#include "egress/gateway.h"

enum { SALT_DIGITS = 32 };

void hutch__gateway_client_detach(struct hutch__gateway_client *client)
{
    hutch__watchdog_free(HUTCH_TAKE(client->watchdog));
}

void hutch__gateway_client_clear(struct hutch__gateway_client *client)
{
    hutch__gateway_client_detach(client);
    json_decref(client->values);
    json_decref(client->unsent);
}

/* Returns a new object. `values` may be NULL. */
static json_t *copy_with_value(const json_t *values, const char *name, const char *value)
{
    json_t *copy = values ? json_deep_copy(values) : json_object();
    hutch__json_set_text(&copy, name, value);
    return copy;
}

int hutch__gateway_client_set_value(struct hutch__gateway_client *client, const char *name,
                                    const char *value, hutch_error **err)
{
    json_auto_t *values = copy_with_value(client->values, name, value);
    json_auto_t *unsent = copy_with_value(client->unsent, name, value);
    if (!values || !unsent)
        return hutch__fail_memory(err);
    json_decref(client->values);
    json_decref(client->unsent);
    client->values = HUTCH_TAKE(values);
    client->unsent = HUTCH_TAKE(unsent);
    return 0;
}

static const char *first_without_value(const json_t *values, const struct hutch__spec *spec)
{
    for (size_t i = 0; i < spec->secrets.host_count; i++)
        if (!json_object_get(values, spec->secrets.hosts[i].secret_name))
            return spec->secrets.hosts[i].secret_name;
    return NULL;
}

int hutch__gateway_client_check_values(const struct hutch__gateway_client *client,
                                       const struct hutch__spec *spec, hutch_error **err)
{
    const char *name = first_without_value(client->values, spec);
    if (!name)
        return 0;
    const char *remedy =
        "export that variable, which for `hutch mcp` is done in the client's \"env\", or "
        "give the value in `secretValues`";
    if (getenv(name))
        remedy =
            "stored config may not read a variable, so add --secret-value with that name, or for "
            "`hutch serve` put `secrets` in `trusted`";
    return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                               "the secret %s has no value; %s", hutch__secret_shown_name(name),
                               remedy);
}

/* All sandboxes of a HUTCH_HOME share a salt, and so have the same placeholders. One that is saved
 * in a volume or a checkpoint, as in the URL of a git remote, then works in the next sandbox too.
 */
static int read_salt(const struct hutch__call *call, struct hutch__buf *out, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/egress/salt", call->home.text);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, "_salt", err));
    int r = hutch__file_read(path.text, SALT_DIGITS, out, err);
    if (r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    struct hutch__hex salt;
    HUTCH_TRY(hutch__random_hex(&salt, SALT_DIGITS, err));
    hutch__buf_printf(out, "%s", salt.text);
    HUTCH_TRY(hutch__egress_make_directory(call, err));
    return hutch__file_replace(path.text, salt.text, SALT_DIGITS, 0600, err);
}

/* "secretVariables" names the secrets whose values came from the caller's variables. A later client
 * may take only those from its own. A value that code gave may be meant to be weaker than the
 * credential that a person keeps under the same name. */
int hutch__gateway_client_extend_manifest(const struct hutch__gateway_client *client,
                                          const struct hutch__call *call, json_t **manifest,
                                          hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf salt = { 0 };
    HUTCH_TRY(read_salt(call, &salt, err));
    if (salt.failed)
        return hutch__fail_memory(err);
    json_t *variables = json_array();
    const char *name;
    json_t *value;
    json_object_foreach(client->values, name, value) {
        const char *variable = getenv(name);
        if (variable && strcmp(variable, json_string_value(value)) == 0)
            hutch__json_append(&variables, json_string(name));
    }
    hutch__json_merge(manifest, json_pack("{ss so}", "secretSalt", hutch__buf_text(&salt),
                                          "secretVariables", variables));
    return *manifest ? 0 : hutch__fail_memory(err);
}

json_t *hutch__gateway_client_find_values(const struct hutch__gateway_client *client,
                                          const struct hutch__spec *spec,
                                          const struct hutch__container *container)
{
    json_t *defaults = client->values ? json_deep_copy(client->values) : json_object();
    const json_t *variables = json_object_get(container->manifest, "secretVariables");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *name = json_string_value(json_array_get(variables, i));
        const char *value = name ? getenv(name) : NULL;
        if (value && !json_object_get(defaults, name) &&
            hutch__secret_check_value(spec, name, value, NULL) == 0)
            hutch__json_set_text(&defaults, name, value);
    }
    return defaults;
}

int hutch__gateway_client_attach(struct hutch__gateway_client *client,
                                 const struct hutch__call *call,
                                 const struct hutch__container *container, struct hutch__link *link,
                                 hutch_error **warning, hutch_error **err)
{
    hutch__gateway_client_detach(client);
    json_auto_t *defaults = hutch__gateway_client_find_values(client, call->spec, container);
    if (!defaults)
        return hutch__fail_memory(err);
    struct hutch__secret_values values = { .replacements = client->unsent, .defaults = defaults };
    int control = -1;
    bool was_launched = false;
    HUTCH_TRY(hutch__gateway_ensure(call, container, &values, &control, &was_launched, err));
    json_decref(HUTCH_TAKE(client->unsent));
    const char *missing = first_without_value(defaults, call->spec);
    if (was_launched && missing)
        hutch__error_set(
            warning, HUTCH_EINVALID, 0,
            "the secret %s has no value, since values are never stored; export %s, and "
            "run `hutch start %.200s --secret-value %s`",
            missing, missing, call->spec->id, missing);
    return hutch__watchdog_start(&client->watchdog, call, container, link, control, defaults, err);
}
