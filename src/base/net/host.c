#include "base/net/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool parse_name(char *text, struct hutch__host *out)
{
    size_t length = strlen(text);
    if (length && text[length - 1] == '.')
        text[length - 1] = '\0';
    if (*text == '.' ||
        !hutch__text_consists_of(text, HUTCH_ALPHANUMERIC "._-", 1, sizeof(out->name) - 1))
        return false;
    for (size_t i = 0; text[i]; i++) {
        bool is_upper_case = text[i] >= 'A' && text[i] <= 'Z';
        out->name[i] = (char)(is_upper_case ? text[i] - 'A' + 'a' : text[i]);
    }
    return true;
}

/* Reads an address or a range, and removes the brackets of an IPv6 address from `text`. */
static bool parse_range(char *text, struct hutch__host *out)
{
    char *bracket = strchr(text, ']');
    if (*text == '[') {
        if (!bracket || !strchr(text, ':') || (bracket[1] && bracket[1] != '/'))
            return false;
        memmove(bracket, bracket + 1, strlen(bracket));
        text++;
    } else if (strchr(text, ':')) {
        return false;
    }
    struct hutch__range range;
    if (!hutch__range_parse(text, strlen(text), &range))
        return false;
    *out = hutch__host_of_address(&range, out->port);
    return true;
}

bool hutch__host_pattern_parse(const char *text, size_t length, struct hutch__host *out)
{
    char copy[HUTCH_HOST_NAME_SIZE + sizeof("*.:65535")] = "";
    if (length >= sizeof(copy) || memchr(text, '\0', length))
        return false;
    memcpy(copy, text, length);
    *out = (struct hutch__host){ .is_wildcard = hutch__text_starts_with(copy, "*.") };
    char *colon = strrchr(copy, ':');
    if (colon && !strchr(colon, ']')) {
        *colon = '\0';
        if (hutch__text_consists_of(colon + 1, HUTCH_DIGITS, 1, 5))
            out->port = (unsigned)strtoul(colon + 1, NULL, 10);
        if (out->port < 1 || out->port > 65535)
            return false;
    }
    if (out->is_wildcard)
        return parse_name(copy + strlen("*."), out);
    return parse_range(copy, out) || parse_name(copy, out);
}

bool hutch__host_parse(const char *text, size_t length, struct hutch__host *out)
{
    return !memchr(text, '/', length) && hutch__host_pattern_parse(text, length, out) &&
           !out->is_wildcard;
}

struct hutch__host hutch__host_of_address(const struct hutch__range *address, unsigned port)
{
    struct hutch__host host = { .is_address = true, .range = *address, .port = port };
    snprintf(host.name, sizeof(host.name), "%s", hutch__address_text(address).text);
    return host;
}

static bool is_localhost(const struct hutch__host *host)
{
    if (host->is_wildcard || (host->is_address && !hutch__range_is_one_address(&host->range)))
        return false;
    return hutch__text_is_one_of(host->name, "localhost", "127.0.0.1", "::1", NULL);
}

bool hutch__host_is_loopback(const struct hutch__host *host)
{
    return is_localhost(host) || (host->is_address && hutch__range_is_loopback(&host->range));
}

bool hutch__host_matches(const struct hutch__host *pattern, const struct hutch__host *host)
{
    if (is_localhost(pattern) && is_localhost(host))
        return true;
    if (pattern->is_address || host->is_address)
        return pattern->is_address && host->is_address &&
               hutch__range_contains(&pattern->range, &host->range);
    if (!pattern->is_wildcard)
        return strcmp(pattern->name, host->name) == 0;
    size_t length = strlen(host->name);
    size_t suffix_length = strlen(pattern->name);
    return length > suffix_length + 1 && host->name[length - suffix_length - 1] == '.' &&
           hutch__text_ends_with(host->name, pattern->name);
}

bool hutch__host_is_listed(const struct hutch__host *entries, size_t count,
                           const struct hutch__host *host)
{
    for (size_t i = 0; i < count; i++) {
        const struct hutch__host *entry = &entries[i];
        bool has_port =
            entry->port ? host->port == entry->port : host->port == 80 || host->port == 443;
        if (has_port && hutch__host_matches(entry, host))
            return true;
    }
    return false;
}
