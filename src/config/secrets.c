#include "config/secrets.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/digest.h"
#include "base/text.h"
#include "config/resolve.h"
#include "config/values.h"
#include "wire/fence.h"
#include "wire/gateway.h"

#define BUNDLE HUTCH_TRUST_MOUNT "/" HUTCH_TRUST_BUNDLE_FILE
#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS"
#define JAVA_TRUST "-Djavax.net.ssl.trustStore=" HUTCH_TRUST_MOUNT "/" HUTCH_TRUST_JAVA_FILE

enum { NAME_MAX_BYTES = 128, HEADERS_MAX = 64, HTTPS_PORT = 443 };

/* No one variable reaches all programs. Node.js adds its file to the usual roots. Every other
 * variable replaces them, so it names a bundle that has them too. */
static const struct hutch__pair trust_variables[] = {
    { "SSL_CERT_FILE", BUNDLE },
    { "CURL_CA_BUNDLE", BUNDLE },
    { "GIT_SSL_CAINFO", BUNDLE },
    { "REQUESTS_CA_BUNDLE", BUNDLE },
    { "PIP_CERT", BUNDLE },
    { "NPM_CONFIG_CAFILE", BUNDLE },
    { "CARGO_HTTP_CAINFO", BUNDLE },
    { "AWS_CA_BUNDLE", BUNDLE },
    { "DENO_CERT", BUNDLE },
    { "NIX_SSL_CERT_FILE", BUNDLE },
    { "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", BUNDLE },
    { "NODE_EXTRA_CA_CERTS", HUTCH_TRUST_MOUNT "/" HUTCH_TRUST_CA_FILE },
    { "APT_CONFIG", HUTCH_TRUST_MOUNT "/" HUTCH_TRUST_APT_FILE },
    { "SYSTEM_WGETRC", HUTCH_TRUST_MOUNT "/" HUTCH_TRUST_WGET_FILE },
    { JAVA_VARIABLE, JAVA_TRUST },
};

/* ---- Parsing ---- */

/* Returns the length of NAME in "NAME@HOSTS", or 0 if the text does not begin that way. */
static size_t name_length(const char *text)
{
    size_t length = strspn(text, HUTCH_ALPHANUMERIC "_");
    bool is_valid = text[length] == '@' && length <= NAME_MAX_BYTES && !strspn(text, HUTCH_DIGITS);
    return is_valid ? length : 0;
}

/* *rest points at the '@' or the ',' before a host. This moves it past that host. */
static bool parse_next_host(const char **rest, struct hutch__secret_host *out)
{
    const char *text = *rest + 1;
    size_t length = strcspn(text, ",");
    *rest = text + length;
    struct hutch__host *host = &out->host;
    if (!hutch__host_parse(text, length, host) || (host->is_address && host->range.is_ipv6))
        return false;
    out->allows_plain_http = host->port && hutch__host_is_loopback(host);
    if (!host->port)
        host->port = HTTPS_PORT;
    return true;
}

bool hutch__is_secret(const char *text)
{
    const char *rest = text + name_length(text);
    struct hutch__secret_host entry;
    bool is_valid = rest != text;
    while (is_valid && *rest)
        is_valid = parse_next_host(&rest, &entry);
    return is_valid;
}

bool hutch__is_secret_header(const char *text)
{
    static const char *const reserved[] = { "Host",       "Content-Length", "Transfer-Encoding",
                                            "Connection", "Upgrade",        "Proxy-Authorization" };
    for (size_t i = 0; i < HUTCH_COUNT(reserved); i++)
        if (strcasecmp(text, reserved[i]) == 0)
            return false;
    return hutch__text_consists_of(text, HUTCH_ALPHANUMERIC "_.-", 1, NAME_MAX_BYTES);
}

int hutch__secrets_resolve(struct hutch__spec *spec, hutch_error **err)
{
    const struct hutch__text_list *written = &spec->written.secrets;
    struct hutch__secrets_spec *secrets = &spec->secrets;
    if (!written->count)
        return 0;
    secrets->hosts = hutch__spec_allocate(spec, HUTCH_SECRET_HOSTS_MAX, sizeof(*secrets->hosts));
    if (!secrets->hosts)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < written->count; i++) {
        const char *text = written->items[i];
        if (!hutch__is_secret(text))
            return hutch__fail_stored_option("secrets", err);
        const char *name = hutch__spec_copy_text(spec, text, name_length(text));
        if (!name)
            return hutch__fail_memory(err);
        for (const char *rest = text + strlen(name); *rest;) {
            if (secrets->host_count == HUTCH_SECRET_HOSTS_MAX)
                return hutch__fail(err, HUTCH_ELIMIT,
                                   "option 'secrets' takes at most %d hosts in all; give fewer",
                                   HUTCH_SECRET_HOSTS_MAX);
            struct hutch__secret_host *entry = &secrets->hosts[secrets->host_count++];
            entry->secret_name = name;
            parse_next_host(&rest, entry);
        }
    }
    return 0;
}

/* ---- Checks ---- */

static bool has_secret(const struct hutch__spec *spec, const char *name)
{
    for (size_t i = 0; i < spec->secrets.host_count; i++)
        if (strcmp(spec->secrets.hosts[i].secret_name, name) == 0)
            return true;
    return false;
}

const char *hutch__secret_shown_name(const char *name)
{
    enum { CREDENTIAL_MIN_BYTES = 16 };
    bool is_usual =
        hutch__text_consists_of(name, HUTCH_UPPER_CASE HUTCH_DIGITS "_", 1, NAME_MAX_BYTES);
    return is_usual || strlen(name) < CREDENTIAL_MIN_BYTES ? name : "NAME";
}

static int refuse_value_inside(const char *name, hutch_error **err)
{
    return hutch__fail(
        err, HUTCH_EINVALID,
        "%s is a secret, and `env`, an env file or a command's own variables would put a "
        "value for it inside the sandbox; remove it there, and export it to hutch instead",
        name);
}

int hutch__secret_check_variable(const struct hutch__spec *spec, const char *entry,
                                 hutch_error **err)
{
    for (size_t i = 0; i < spec->secrets.host_count; i++) {
        const char *name = spec->secrets.hosts[i].secret_name;
        size_t length = strlen(name);
        if (strncmp(entry, name, length) == 0 && entry[length] == '=' &&
            !hutch__text_starts_with(entry + length + 1, HUTCH_PLACEHOLDER_PREFIX))
            return refuse_value_inside(name, err);
    }
    return 0;
}

int hutch__secret_check_value(const struct hutch__spec *spec, const char *name, const char *value,
                              hutch_error **err)
{
    if (!has_secret(spec, name))
        return hutch__fail_because(
            err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
            "the sandbox does not have the secret %s; `hutch info` shows those "
            "that it was created with",
            hutch__secret_shown_name(name));
    size_t length = strlen(value);
    if (length > HUTCH_SECRET_VALUE_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the value of the secret %s is over 16 KiB, which is too long for a "
                           "header; check that it holds the credential alone",
                           name);
    bool is_printable = length > 0 && value[0] != ' ' && value[length - 1] != ' ';
    for (size_t i = 0; i < length; i++)
        is_printable = is_printable && (unsigned char)value[i] >= ' ' && value[i] != 0x7f;
    if (!is_printable)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "the value of the secret %s %s; set it to the credential alone",
                                   name,
                                   length ? "has a line break, a control character or a space at "
                                            "one end, which a header cannot carry"
                                          : "is empty");
    return 0;
}

static int check_secret_host(const struct hutch__spec *spec, const struct hutch__secret_host *entry,
                             hutch_error **err)
{
    const struct hutch__network_spec *network = &spec->network;
    const char *name = hutch__secret_shown_name(entry->secret_name);
    if (hutch__pair_find(&spec->env, entry->secret_name) ||
        hutch__pair_find(&spec->exec_env, entry->secret_name))
        return refuse_value_inside(name, err);
    if (hutch__host_is_loopback(&entry->host) && !entry->allows_plain_http)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the secret %s is for the host's loopback, so it needs a port; write "
                           "%s@%s:PORT",
                           name, name, entry->host.name);
    if (network->allowed_hosts.count &&
        !hutch__host_is_listed(network->listed_hosts, network->listed_host_count, &entry->host))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the secret %s is for %s port %u, which `allowHosts` does not allow; "
                           "add --allow-host %s:%u",
                           name, entry->host.name, entry->host.port, entry->host.name,
                           entry->host.port);
    return 0;
}

int hutch__secrets_check(const struct hutch__spec *spec, hutch_error **err)
{
    const struct hutch__secrets_spec *secrets = &spec->secrets;
    const struct hutch__network_spec *network = &spec->network;
    if (secrets->headers.count && !secrets->host_count)
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'secretHeaders' has no effect without `secrets`; add a secret, "
                           "or remove it");
    if (secrets->headers.count > HEADERS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "option 'secretHeaders' takes at most %d entries",
                           HEADERS_MAX);
    bool is_unreachable = network->kind == HUTCH_NETWORK_KIND_NONE && !network->allowed_hosts.count;
    if (secrets->host_count && (is_unreachable || network->kind == HUTCH_NETWORK_KIND_HOST))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'secrets' cannot go with the network '%s'; use the default "
                           "network, or `allowHosts` to reach only the secret's hosts",
                           network->name);
    for (size_t i = 0; i < secrets->host_count; i++)
        HUTCH_TRY(check_secret_host(spec, &secrets->hosts[i], err));
    for (size_t i = 0; i < secrets->values.count; i++) {
        const struct hutch__pair *given = &secrets->values.items[i];
        HUTCH_TRY(hutch__secret_check_value(spec, given->name, given->value, err));
    }
    return 0;
}

/* ---- What the sandbox sees ---- */

struct hutch__placeholder hutch__secret_placeholder(const char *salt, const char *name)
{
    char input[2 * NAME_MAX_BYTES];
    snprintf(input, sizeof(input), "%.64s:%s", salt, name);
    struct hutch__placeholder placeholder;
    snprintf(placeholder.text, sizeof(placeholder.text), HUTCH_PLACEHOLDER_PREFIX "%.32s",
             hutch__sha256(input, strlen(input)).text);
    return placeholder;
}

bool hutch__secret_is_first_entry(const struct hutch__spec *spec, size_t index)
{
    const struct hutch__secret_host *hosts = spec->secrets.hosts;
    for (size_t i = 0; i < index; i++)
        if (strcmp(hosts[i].secret_name, hosts[index].secret_name) == 0)
            return false;
    return true;
}

bool hutch__secret_stand_in_address(const struct hutch__spec *spec, size_t index,
                                    struct hutch__range_text *out)
{
    const struct hutch__secret_host *hosts = spec->secrets.hosts;
    const struct hutch__host *host = &hosts[index].host;
    if (spec->network.allowed_hosts.count || host->is_address || hutch__host_is_loopback(host))
        return false;
    for (size_t i = 0; i < index; i++)
        if (strcmp(hosts[i].host.name, host->name) == 0)
            return false;
    snprintf(out->text, sizeof(out->text), HUTCH_SECRET_HOST_FORMAT, index + 1);
    return true;
}

/* Java takes all its options from one variable, so the caller's own must not hide ours. Theirs come
 * last, and so win. */
static int add_trust_to_java_options(struct hutch__spec *spec, hutch_error **err)
{
    struct hutch__pair *own = (struct hutch__pair *)hutch__pair_find(&spec->env, JAVA_VARIABLE);
    if (!own)
        return 0;
    HUTCH_AUTO_FREE char *joined = hutch__text_format(JAVA_TRUST " %s", own->value);
    own->value = joined ? hutch__spec_copy_text(spec, joined, strlen(joined)) : NULL;
    return own->value ? 0 : hutch__fail_memory(err);
}

int hutch__spec_with_placeholders(const struct hutch__spec *spec, const char *salt,
                                  struct hutch__spec **out, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) copy = NULL;
    HUTCH_TRY(hutch__spec_copy(spec, &copy, err));
    for (size_t i = 0; i < copy->secrets.host_count; i++) {
        const char *name = copy->secrets.hosts[i].secret_name;
        struct hutch__placeholder placeholder = hutch__secret_placeholder(salt, name);
        struct hutch__pair variable = {
            .name = name,
            .value = hutch__spec_copy_text(copy, placeholder.text, strlen(placeholder.text)),
        };
        if (!variable.value)
            return hutch__fail_memory(err);
        HUTCH_TRY(hutch__spec_add_variables(copy, &variable, 1, err));
    }
    HUTCH_TRY(add_trust_to_java_options(copy, err));
    HUTCH_TRY(hutch__spec_add_variables(copy, trust_variables, HUTCH_COUNT(trust_variables), err));
    *out = HUTCH_TAKE(copy);
    return 0;
}
