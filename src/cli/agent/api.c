#include "cli/agent/api.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/buf.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443 };

static const char *nonempty_variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static int find_key(const struct agent *agent, struct api *out, hutch_error **err)
{
    size_t count = json_array_size(agent->keys);
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(agent->keys, i));
        if (nonempty_variable(name)) {
            out->key_name = name;
            return 0;
        }
        if (i > 0)
            hutch__buf_printf(&names, "%s", i + 1 < count ? ", " : " or ");
        hutch__buf_printf(&names, "%s", name);
    }
    if (!count)
        return 0;
    if (agent->key_hint)
        hutch__buf_printf(&names, " (%s)", agent->key_hint);
    return hutch__fail(err, HUTCH_EINVALID, "%s needs a key; export %s", agent->title,
                       hutch__buf_text(&names));
}

/* No message shows the URL, since it may hold a password. */
static int find_host(const char *url_name, struct api *api, hutch_error **err)
{
    bool is_https = strncasecmp(api->url, "https://", strlen("https://")) == 0;
    if (!is_https && strncasecmp(api->url, "http://", strlen("http://")) != 0)
        return hutch__fail(err, HUTCH_EINVALID, "%s must begin with https:// or http://", url_name);
    const char *authority = strstr(api->url, "//") + strlen("//");
    size_t length = strcspn(authority, "/?#");
    if (memchr(authority, '@', length))
        return hutch__fail(err, HUTCH_EINVALID,
                           "%s holds a login, which the agent could read; remove the part before "
                           "the @, and give the credential as the agent's key",
                           url_name);
    struct hutch__host host;
    if (!hutch__host_parse(authority, length, &host) || (host.is_address && host.range.is_ipv6))
        return hutch__fail(err, HUTCH_EINVALID,
                           "%s must have a host's name or an IPv4 address, with an optional :PORT",
                           url_name);
    if (api->key_name && !is_https && !hutch__host_is_loopback(&host))
        return hutch__fail(err, HUTCH_EINVALID,
                           "%s would send %s to %s without encryption; use https://, or a tunnel "
                           "from a port of localhost",
                           url_name, api->key_name, host.name);
    if (!host.port)
        host.port = is_https ? HTTPS_PORT : HTTP_PORT;
    snprintf(api->host, sizeof(api->host), "%s:%hu", host.name, (unsigned short)host.port);
    return 0;
}

int api_find(const struct agent *agent, struct api *out, hutch_error **err)
{
    const char *users_url = nonempty_variable(agent->url_variable);
    *out = (struct api){ .url = users_url ? users_url : agent->url,
                         .url_is_from_variable = users_url != NULL };
    HUTCH_TRY(find_key(agent, out, err));
    return find_host(users_url ? agent->url_variable : "the agent's 'url'", out, err);
}
