#include "programs/gateway/policy.h"

#include <string.h>

#include "egress/address_policy.h"

static bool read_secret(const json_t *entry, struct secret *out)
{
    *out = (struct secret){ .name = hutch__json_string(entry, "name"),
                            .placeholder = hutch__json_string(entry, "placeholder"),
                            .allows_plain_http = hutch__json_flag(entry, "plainHttp"),
                            .stand_in = hutch__json_string(entry, "standIn") };
    const char *host = hutch__json_string_or(entry, "host", "");
    return out->name && out->placeholder && hutch__host_parse(host, strlen(host), &out->host);
}

bool policy_read(json_t *document, struct policy *out)
{
    const json_t *hosts = json_object_get(document, "allowHosts");
    const json_t *ranges = json_object_get(document, "allowPrivate");
    const json_t *secrets = json_object_get(document, "secrets");
    *out = (struct policy){
        .document = json_incref(document),
        .listed_hosts = calloc(json_array_size(hosts) + 1, sizeof(*out->listed_hosts)),
        .allowed_private = calloc(json_array_size(ranges) + 1, sizeof(*out->allowed_private)),
        .secrets = calloc(json_array_size(secrets) + 1, sizeof(*out->secrets)),
        .secret_headers = json_object_get(document, "secretHeaders"),
        .log_path = hutch__json_string_or(document, "log", ""),
        .key_path = hutch__json_string_or(document, "keyFile", ""),
    };
    if (!out->listed_hosts || !out->allowed_private || !out->secrets)
        return false;
    /* An entry that cannot be read allows nothing. */
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *text = json_string_value(json_array_get(hosts, i));
        struct hutch__host *next = &out->listed_hosts[out->listed_host_count];
        if (text && hutch__host_pattern_parse(text, strlen(text), next))
            out->listed_host_count++;
    }
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const char *text = json_string_value(json_array_get(ranges, i));
        if (text)
            out->allowed_private[out->allowed_private_count++] = text;
    }
    for (size_t i = 0; i < json_array_size(secrets); i++)
        if (read_secret(json_array_get(secrets, i), &out->secrets[out->secret_count]))
            out->secret_count++;
    return true;
}

bool secret_is_for(const struct secret *secret, const struct hutch__host *host)
{
    return secret->host.port == host->port && hutch__host_matches(&secret->host, host);
}

bool policy_has_secret_for(const struct policy *policy, const struct hutch__host *host)
{
    for (size_t i = 0; i < policy->secret_count; i++)
        if (secret_is_for(&policy->secrets[i], host))
            return true;
    return false;
}

bool policy_allows_host(const struct policy *policy, const struct hutch__host *host)
{
    if (policy->listed_host_count)
        return hutch__host_is_listed(policy->listed_hosts, policy->listed_host_count, host);
    /* A name that has a stand-in address leads here on every port, such as that of SSH. */
    for (size_t i = 0; i < policy->secret_count; i++)
        if (policy->secrets[i].stand_in && hutch__host_matches(&policy->secrets[i].host, host))
            return true;
    return policy_has_secret_for(policy, host);
}

/* A VPN with "fake IP" DNS answers every name with an address in this range, and routes that
 * address to the real host. */
static bool is_from_vpn(const struct hutch__range *address)
{
    static const struct hutch__range fake_range = { .bits = 15, .bytes = { 198, 18 } };
    return hutch__range_contains(&fake_range, address);
}

bool policy_allows_address(const struct policy *policy, const struct hutch__host *host,
                           const struct hutch__range *address)
{
    struct hutch__host dialled = hutch__host_of_address(address, host->port);
    if (hutch__host_is_listed(policy->listed_hosts, policy->listed_host_count, &dialled))
        return true;
    if (hutch__host_is_loopback(host))
        return hutch__range_is_loopback(address);
    /* The machine's addresses change, so the rules are made anew each time. */
    HUTCH_AUTO_ADDRESS_POLICY(rules);
    if (!hutch__address_policy_init(&rules, policy->allowed_private, policy->allowed_private_count,
                                    true))
        return false;
    if (hutch__address_policy_allows(&rules, address))
        return true;
    bool is_own_address = hutch__address_policy_find(&rules, address) < rules.first_general_rule;
    return !host->is_address && !is_own_address && is_from_vpn(address);
}
