#include "engine/embedded/net/resolver.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/net/network.h"

static bool keeps(const char *line, const json_t *config)
{
    if (hutch__text_matches(line, "(search|domain)[ \t].*"))
        return !json_array_size(json_object_get(config, "dnsSearch"));
    if (!hutch__text_matches(line, "nameserver[ \t].*"))
        return hutch__text_matches(line, "options[ \t].*");
    if (json_array_size(json_object_get(config, "dns")))
        return false;
    /* The relay asks only the host's first server, so the others that can be reached follow it. */
    return hutch__network_mode(config) == HUTCH_NETWORK_HOST ||
           !hutch__text_matches(line, "nameserver[ \t]+(127\\.|0\\.|[^ \t]*:).*");
}

int hutch__resolver_write(const char *path, const json_t *config, hutch_error **err)
{
    enum hutch__network_mode mode = hutch__network_mode(config);
    if (mode == HUTCH_NETWORK_NONE || hutch__json_flag(config, "noDns"))
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(config, "dns"), i, item)
        hutch__buf_printf(&text, "nameserver %s\n", json_string_value(item));
    /* slirp4netns relays this address, also to a resolver on the host's loopback. */
    if (!text.length && mode == HUTCH_NETWORK_OUTBOUND)
        hutch__buf_printf(&text, "nameserver " HUTCH_NETWORK_PREFIX "3\n");
    const json_t *domains = json_object_get(config, "dnsSearch");
    json_array_foreach(domains, i, item)
        hutch__buf_printf(&text, "%s %s%s", i ? "" : "search", json_string_value(item),
                          i + 1 < json_array_size(domains) ? "" : "\n");

    HUTCH_AUTO_BUF struct hutch__buf hosts = { 0 };
    hutch__file_read("/etc/resolv.conf", 1 << 16, &hosts, NULL);
    char *rest = hosts.data;
    for (const char *line; (line = strsep(&rest, "\r\n"));)
        if (keeps(line, config))
            hutch__buf_printf(&text, "%s\n", line);
    if (text.failed)
        return hutch__fail_memory(err);
    return hutch__file_replace(path, hutch__buf_text(&text), text.length, 0644, err);
}

bool hutch__resolver_is_out_of_reach(const json_t *config)
{
    if (json_array_size(json_object_get(config, "dns")) || hutch__json_flag(config, "noDns"))
        return false;
    HUTCH_AUTO_BUF struct hutch__buf hosts = { 0 };
    hutch__file_read("/etc/resolv.conf", 1 << 16, &hosts, NULL);
    bool has_any = false;
    char *rest = hosts.data;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        if (!hutch__text_starts_with(line, "nameserver"))
            continue;
        if (!memchr(line, ':', strcspn(line, "#;")))
            return false;
        has_any = true;
    }
    return has_any;
}
