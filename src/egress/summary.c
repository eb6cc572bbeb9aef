#include "egress/summary.h"

#include <string.h>

#include "config/secrets.h"

static void append_list(const struct hutch__text_list *list, struct hutch__buf *out)
{
    for (size_t i = 0; i < list->count; i++)
        hutch__buf_printf(out, "%s%s", i ? ", " : "", list->items[i]);
}

static void summarize_fence(const struct hutch__engine *engine,
                            const struct hutch__network_spec *network, struct hutch__buf *out)
{
    bool is_named = network->kind == HUTCH_NETWORK_KIND_NAMED;
    hutch__buf_printf(out, "public addresses%s", is_named ? " and its own subnet" : "");
    if (network->allowed_private.count)
        hutch__buf_printf(out, ", and ");
    else if (!is_named)
        hutch__buf_printf(out, " only");
    append_list(&network->allowed_private, out);
    if (engine->capabilities & HUTCH_ENGINE_FENCES_BY_POLICY)
        hutch__buf_printf(out, ", if the cluster enforces network policies");
}

void hutch__network_summarize(const struct hutch__engine *engine, const struct hutch__spec *spec,
                              bool lacks_fence, struct hutch__buf *out)
{
    const struct hutch__network_spec *network = &spec->network;
    if (network->allowed_hosts.count)
        hutch__buf_printf(out, "listed hosts only");
    else if (network->kind == HUTCH_NETWORK_KIND_NONE)
        hutch__buf_printf(out, "loopback only");
    else if (network->kind == HUTCH_NETWORK_KIND_HOST)
        hutch__buf_printf(out, "shared with the host");
    else if (lacks_fence || !hutch__network_closes_private(network))
        hutch__buf_printf(out, "outbound allowed, private addresses included");
    else
        summarize_fence(engine, network, out);
}

static void explain_secret(const struct hutch__spec *spec, const char *name, struct hutch__buf *out)
{
    hutch__buf_printf(out, "Secret: $%s is a placeholder. Send it in an authentication header to",
                      name);
    const char *separator = " ";
    for (size_t i = 0; i < spec->secrets.host_count; i++) {
        const struct hutch__secret_host *entry = &spec->secrets.hosts[i];
        if (strcmp(entry->secret_name, name) != 0)
            continue;
        hutch__buf_printf(out, "%s%s://%s:%u", separator,
                          entry->allows_plain_http ? "http" : "https", entry->host.name,
                          entry->host.port);
        separator = " or ";
    }
    hutch__buf_printf(out, ", and it is swapped for the real value on the way\n");
}

void hutch__network_explain(const struct hutch__engine *engine, const struct hutch__spec *spec,
                            bool lacks_fence, struct hutch__buf *out)
{
    const struct hutch__network_spec *network = &spec->network;
    hutch__buf_printf(out, "Network: ");
    hutch__network_summarize(engine, spec, lacks_fence, out);
    if (network->allowed_hosts.count && lacks_fence)
        hutch__buf_printf(
            out, ", through the HTTP proxy that http_proxy and https_proxy name, with no DNS: ");
    else if (network->allowed_hosts.count)
        hutch__buf_printf(out, "; other names do not resolve, and only the user can add one: ");
    else if (network->kind == HUTCH_NETWORK_KIND_NONE)
        hutch__buf_printf(out, "; nothing outside the sandbox can be reached");
    else if (!lacks_fence && hutch__network_closes_private(network))
        hutch__buf_printf(out,
                          "; the host and other private or link-local addresses are blocked on "
                          "purpose, and only the user can open one, with --allow-private");
    append_list(&network->allowed_hosts, out);
    hutch__buf_printf(out, "\n");
    for (size_t i = 0; i < spec->secrets.host_count; i++)
        if (hutch__secret_is_first_entry(spec, i))
            explain_secret(spec, spec->secrets.hosts[i].secret_name, out);
}
