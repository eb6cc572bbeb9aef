/* The network part of a spec: its kind, what it publishes, and what `allowHosts` implies. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "config/resolve.h"
#include "config/values.h"
#include "wire/fence.h"

static bool parse_port(const char *text, unsigned *out)
{
    if (!hutch__text_consists_of(text, HUTCH_DIGITS, 1, 5))
        return false;
    *out = (unsigned)strtoul(text, NULL, 10);
    return *out >= 1 && *out <= 65535;
}

/* Reads "FIRST" or "FIRST-LAST". */
static bool parse_range(char *text, struct hutch__port_range *out)
{
    const char *first = strsep(&text, "-");
    return parse_port(first, &out->first) && parse_port(text ? text : first, &out->last);
}

/* Reads "1.2.3.4", or an address in brackets. */
static bool parse_address(char *text, struct hutch__published_port *out)
{
    size_t length = strlen(text);
    bool has_brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (has_brackets)
        text[length - 1] = '\0';
    out->address = has_brackets ? text + 1 : text;
    out->has_address = true;
    out->is_ipv6 = has_brackets;
    return hutch__is_address(out->address) && (has_brackets || !strchr(text, ':'));
}

/* Cuts `text` at its last `separator`, and returns what followed it, or NULL if it has none. */
static char *cut_last(char *text, char separator)
{
    char *found = strrchr(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

/* Reads "[IP:]HOST:PORT[/udp]" from the right, since an IPv6 address has colons too. It cuts `text`
 * into pieces, and the result points into them. */
static bool parse_published_port(char *text, struct hutch__published_port *out)
{
    const char *protocol = cut_last(text, '/');
    if (protocol && !hutch__text_is_one_of(protocol, "tcp", "udp", NULL))
        return false;
    out->is_udp = protocol && strcmp(protocol, "udp") == 0;
    char *inside = cut_last(text, ':');
    if (!inside || !parse_range(inside, &out->inside))
        return false;
    char *host = cut_last(text, ':');
    out->address = "127.0.0.1";
    if (!host)
        return parse_range(text, &out->host);
    return parse_range(host, &out->host) && parse_address(text, out);
}

bool hutch__is_published_port(const char *text)
{
    char copy[INET6_ADDRSTRLEN + sizeof("[]:65535-65535:65535-65535/udp")];
    if (strlen(text) >= sizeof(copy))
        return false;
    snprintf(copy, sizeof(copy), "%s", text);
    struct hutch__published_port port = { 0 };
    return parse_published_port(copy, &port);
}

static int resolve_ports(struct hutch__spec *spec, hutch_error **err)
{
    const struct hutch__text_list *written = &spec->written.ports;
    struct hutch__network_spec *network = &spec->network;
    network->ports = hutch__spec_allocate(spec, written->count, sizeof(*network->ports));
    if (!network->ports)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < written->count; i++) {
        struct hutch__published_port *port = &network->ports[network->port_count++];
        port->text = written->items[i];
        char *copy = hutch__spec_copy_text(spec, port->text, strlen(port->text));
        if (!copy)
            return hutch__fail_memory(err);
        if (!parse_published_port(copy, port))
            return hutch__fail_stored_option("publishedPorts", err);
    }
    return 0;
}

static int resolve_sockets(struct hutch__spec *spec, hutch_error **err)
{
    const struct hutch__text_list *written = &spec->written.sockets;
    struct hutch__network_spec *network = &spec->network;
    network->sockets = hutch__spec_allocate(spec, written->count, sizeof(*network->sockets));
    if (!network->sockets)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < written->count; i++) {
        char *copy = hutch__spec_copy_text(spec, written->items[i], strlen(written->items[i]));
        if (!copy)
            return hutch__fail_memory(err);
        /* It is split at the last colon, because a relative host path may have gained a colon when
         * it was made absolute. */
        const char *inside_path = cut_last(copy, ':');
        if (!inside_path)
            return hutch__fail_stored_option("publishedSockets", err);
        network->sockets[network->socket_count++] =
            (struct hutch__published_socket){ .host_path = copy, .inside_path = inside_path };
    }
    return 0;
}

static bool has_entry(const struct hutch__text_list *entries, const char *wanted, bool has_any_port)
{
    size_t length = strlen(wanted);
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i];
        if (strncmp(entry, wanted, length) == 0 &&
            (!entry[length] || (has_any_port && entry[length] == ':')))
            return true;
    }
    return false;
}

/* Returns the value of no_proxy. A loopback name means the sandbox itself, and so bypasses the
 * proxy. The fence redirects a port of it that `allowHosts` lists. It does not redirect IPv6 or an
 * entry with no port, so those have to go through the proxy. */
static const char *no_proxy_value(struct hutch__spec *spec)
{
    const struct hutch__text_list *entries = &spec->network.allowed_hosts;
    HUTCH_AUTO_BUF struct hutch__buf list = { 0 };
    hutch__buf_printf(&list, "%s%s%s0.0.0.0",
                      has_entry(entries, "localhost", false) ? "" : "localhost,",
                      has_entry(entries, "127.0.0.1", false) ? "" : "127.0.0.1,",
                      has_entry(entries, "[::1]", true) ? "" : "::1,");
    return list.failed ? NULL : hutch__spec_copy_text(spec, hutch__buf_text(&list), list.length);
}

/* A variable that the caller set wins over the proxy's. */
static int add_proxy_variables(struct hutch__spec *spec, hutch_error **err)
{
    char text[sizeof("http://127.0.0.1:65535")];
    snprintf(text, sizeof(text), "http://127.0.0.1:%d", HUTCH_PROXY_PORT);
    const char *url = hutch__spec_copy_text(spec, text, strlen(text));
    const char *no_proxy = no_proxy_value(spec);
    const struct hutch__pair variables[] = {
        { "http_proxy", url },         { "https_proxy", url },   { "HTTP_PROXY", url },
        { "HTTPS_PROXY", url },        { "no_proxy", no_proxy }, { "NO_PROXY", no_proxy },
        { "NODE_USE_ENV_PROXY", "1" },
    };
    if (!url || !no_proxy)
        return hutch__fail_memory(err);
    return hutch__spec_add_variables(spec, variables, HUTCH_COUNT(variables), err);
}

bool hutch__is_host_pattern(const char *text)
{
    struct hutch__host host;
    return hutch__host_pattern_parse(text, strlen(text), &host);
}

/* A stored entry that cannot be read allows nothing. */
static int resolve_listed_hosts(struct hutch__spec *spec, hutch_error **err)
{
    struct hutch__network_spec *network = &spec->network;
    network->listed_hosts =
        hutch__spec_allocate(spec, network->allowed_hosts.count, sizeof(*network->listed_hosts));
    if (!network->listed_hosts)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < network->allowed_hosts.count; i++) {
        const char *text = network->allowed_hosts.items[i];
        if (hutch__host_pattern_parse(text, strlen(text),
                                      &network->listed_hosts[network->listed_host_count]))
            network->listed_host_count++;
    }
    return 0;
}

bool hutch__is_private_range(const char *text)
{
    struct hutch__range range;
    if (hutch__text_is_one_of(text, "lan", "all", NULL))
        return true;
    return hutch__range_parse(text, strlen(text), &range) && !hutch__range_is_loopback(&range);
}

static enum hutch__network_kind kind_of(const char *name)
{
    if (!name || strcmp(name, "default") == 0)
        return HUTCH_NETWORK_KIND_DEFAULT;
    if (strcmp(name, "none") == 0)
        return HUTCH_NETWORK_KIND_NONE;
    return strcmp(name, "host") == 0 ? HUTCH_NETWORK_KIND_HOST : HUTCH_NETWORK_KIND_NAMED;
}

int hutch__network_resolve(struct hutch__spec *spec, hutch_error **err)
{
    struct hutch__network_spec *network = &spec->network;
    network->name = spec->written.network;
    for (size_t i = 0; i < network->allowed_private.count; i++)
        if (strcmp(network->allowed_private.items[i], "all") == 0)
            network->allows_all_private = true;
    if (network->allowed_hosts.count) {
        network->name = "none";
        HUTCH_TRY(resolve_listed_hosts(spec, err));
        HUTCH_TRY(add_proxy_variables(spec, err));
    }
    network->kind = kind_of(network->name);
    HUTCH_TRY(resolve_ports(spec, err));
    return resolve_sockets(spec, err);
}
