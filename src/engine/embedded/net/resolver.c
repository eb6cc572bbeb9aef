#include "engine/embedded/net/resolver.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/net/network.h"

#define HOST_FILE "/etc/resolv.conf"
#define BLANKS " \t"

enum { HOST_FILE_MAX_BYTES = 64 << 10 };

/* If the file is missing or the caller may not read it, there are no name servers to pass on. That
 * is not an error. */
static int read_host_file(struct hutch__buf *out, hutch_error **err)
{
    if (access(HOST_FILE, R_OK) < 0)
        return 0;
    return hutch__file_read(HOST_FILE, HOST_FILE_MAX_BYTES, out, err);
}

/* This splits `text` into lines in place. `text` may be NULL. */
static bool has_only_ipv6_servers(char *text)
{
    bool has_any = false;
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\r\n");
        if (!hutch__text_starts_with(line, "nameserver"))
            continue;
        size_t length_without_comment = strcspn(line, "#;");
        if (!memchr(line, ':', length_without_comment))
            return false;
        has_any = true;
    }
    return has_any;
}

int hutch__resolver_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                          hutch_error **err)
{
    if (network->kind != HUTCH_NETWORK_KIND_DEFAULT)
        return 0;
    for (size_t i = 0; i < network->dns_servers.count; i++) {
        const char *server = network->dns_servers.items[i];
        if (hutch__text_starts_with(server, "127."))
            return hutch__engine_refuse(
                call, err, "dns",
                "that is the sandbox's own loopback; leave it out to use the host's resolver");
        if (strchr(server, ':'))
            return hutch__engine_refuse(call, err, "dns",
                                        "its network has no IPv6; give an IPv4 address");
    }
    if (network->dns_servers.count || network->no_dns)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf host_file = { 0 };
    HUTCH_TRY(read_host_file(&host_file, err));
    if (has_only_ipv6_servers(host_file.data))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "the network has no IPv6, and the host has no other name server; give "
                           "one with --dns. %s",
                           HUTCH_NETWORK_REMEDY);
    return 0;
}

/* Returns what follows `keyword` on a line of resolv.conf, or NULL if the line does not start with
 * that keyword. */
static const char *value_of(const char *line, const char *keyword)
{
    if (!hutch__text_starts_with(line, keyword))
        return NULL;
    const char *rest = line + strlen(keyword);
    size_t blanks = strspn(rest, BLANKS);
    return blanks ? rest + blanks : NULL;
}

/* The default network reaches neither the host's loopback nor any IPv6 address. */
static bool is_reachable(const char *server)
{
    bool is_ipv6 = memchr(server, ':', strcspn(server, BLANKS)) != NULL;
    return !is_ipv6 && !hutch__text_starts_with(server, "127.") &&
           !hutch__text_starts_with(server, "0.");
}

static bool should_keep_host_line(const char *line, const struct hutch__network_spec *network)
{
    if (value_of(line, "options"))
        return true;
    if (value_of(line, "search") || value_of(line, "domain"))
        return !network->dns_search.count;
    const char *server = value_of(line, "nameserver");
    if (!server || network->dns_servers.count)
        return false;
    /* slirp4netns relays only to the host's first name server, so the host's servers that the
     * sandbox can reach directly are listed after HUTCH_NETWORK_NAME_SERVER. */
    return network->kind == HUTCH_NETWORK_KIND_HOST || is_reachable(server);
}

static void write_own_lines(struct hutch__buf *out, const struct hutch__network_spec *network)
{
    for (size_t i = 0; i < network->dns_servers.count; i++)
        hutch__buf_printf(out, "nameserver %s\n", network->dns_servers.items[i]);
    if (!network->dns_servers.count && network->kind == HUTCH_NETWORK_KIND_DEFAULT)
        hutch__buf_printf(out, "nameserver " HUTCH_NETWORK_NAME_SERVER "\n");
    if (!network->dns_search.count)
        return;
    hutch__buf_printf(out, "search");
    for (size_t i = 0; i < network->dns_search.count; i++)
        hutch__buf_printf(out, " %s", network->dns_search.items[i]);
    hutch__buf_printf(out, "\n");
}

int hutch__resolver_write(const char *path, const struct hutch__network_spec *network,
                          hutch_error **err)
{
    if (network->kind == HUTCH_NETWORK_KIND_NONE || network->no_dns)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    write_own_lines(&text, network);

    HUTCH_AUTO_BUF struct hutch__buf host_file = { 0 };
    HUTCH_TRY(read_host_file(&host_file, err));
    for (char *rest = host_file.data; rest;) {
        const char *line = strsep(&rest, "\r\n");
        if (should_keep_host_line(line, network))
            hutch__buf_printf(&text, "%s\n", line);
    }
    if (text.failed)
        return hutch__fail_memory(err);
    return hutch__file_replace(path, hutch__buf_text(&text), text.length, 0644, err);
}
