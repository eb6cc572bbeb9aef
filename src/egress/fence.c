#include "egress/fence.h"

#include <string.h>

#include "base/file.h"
#include "config/capabilities.h"
#include "config/secrets.h"
#include "egress/address_policy.h"
#include "wire/fence.h"

/* Each entry becomes rules of the fence, which all have to fit in one netlink message. */
enum { LISTED_ADDRESSES_MAX = 256 };
enum { RESOLV_CONF_MAX_BYTES = 64 << 10 };

bool hutch__spec_needs_fence(const struct hutch__spec *spec)
{
    return hutch__network_closes_private(&spec->network) || hutch__spec_has_gateway(spec);
}

int hutch__fence_fail(const struct hutch__spec *spec, const char *message, hutch_error **err)
{
    if (hutch__spec_has_gateway(spec))
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "%.600s. `allowHosts` and `secrets` need the fence; `--network none` "
                           "works without it",
                           message);
    if (spec->network.allows_all_private)
        return hutch__fail(
            err, HUTCH_EUNSUPPORTED,
            "%.600s. A UDP port on the host's loopback needs the fence; give the port "
            "another address",
            message);
    return hutch__fail(
        err, HUTCH_EUNSUPPORTED,
        "%.600s. To go without the fence, give `--network none`, or `--allow-private "
        "all`, with which the sandbox reaches the LAN and a cloud's metadata service",
        message);
}

int hutch__fence_add_host_name_servers(struct hutch__words *out, hutch_error **err)
{
    /* Under systemd-resolved, the first file has only a loopback address, and engines use the
     * second. */
    static const char *const files[] = { "/etc/resolv.conf", "/run/systemd/resolve/resolv.conf" };
    for (size_t i = 0; i < HUTCH_COUNT(files); i++) {
        HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
        if (access(files[i], R_OK) < 0)
            continue;
        HUTCH_TRY(hutch__file_read(files[i], RESOLV_CONF_MAX_BYTES, &text, err));
        struct hutch__range server;
        for (const char *rest = hutch__buf_text(&text); hutch__next_name_server(&rest, &server);)
            if (!hutch__range_is_loopback(&server) && (server.is_ipv6 || server.bytes[0]))
                hutch__words_add(out, HUTCH_FENCE_DNS "%s", hutch__address_text(&server).text);
    }
    return 0;
}

/* NET_ADMIN can remove the rules, and NET_RAW can send packets that they never see. */
const char *hutch__fence_breaking_capability(const struct hutch__spec *spec)
{
    static const char *const names[] = { "NET_ADMIN", "NET_RAW" };
    const struct hutch__capability_set *added = &spec->added_capabilities;
    for (size_t i = 0; i < HUTCH_COUNT(names); i++) {
        uint64_t bit = hutch__capability_bits(names[i]);
        if ((added->has_all || added->bits & bit) && !(spec->dropped_capabilities.bits & bit))
            return names[i];
    }
    return NULL;
}

int hutch__fence_check(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__network_spec *network = &call->spec->network;
    size_t address_count = 0;
    for (size_t i = 0; i < network->listed_host_count; i++)
        address_count += network->listed_hosts[i].is_address;
    if (address_count > LISTED_ADDRESSES_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "option 'allowHosts' takes at most %d addresses; give ranges, such as "
                           "10.1.0.0/16",
                           LISTED_ADDRESSES_MAX);
    const char *capability = hutch__fence_breaking_capability(call->spec);
    if (!capability || !hutch__network_closes_private(network) ||
        call->engine->capabilities & HUTCH_ENGINE_FENCES_BY_POLICY)
        return 0;
    return hutch__engine_refuse(
        call, err, "capAdd",
        "with %s a command could get past the fence that keeps it from private addresses; "
        "leave that capability out, or give `--allow-private all` or `--network none`",
        capability);
}

/* The sandbox's loopback is its own, so only a port that is named there leads to the host. Other
 * names get a stand-in address, and an IPv6 address is reached through the proxy variables. */
static void capture_host(const struct hutch__host *host, struct hutch__words *out)
{
    if (hutch__host_is_loopback(host) && !host->port)
        return;
    bool is_ipv4 = host->is_address && !host->range.is_ipv6;
    if (!is_ipv4 && !hutch__host_is_loopback(host))
        return;
    struct hutch__range_text range = { "127.0.0.1/32" };
    if (is_ipv4)
        range = hutch__range_text(&host->range);
    if (host->port) {
        hutch__words_add(out, HUTCH_FENCE_CAPTURE "%s:%u", range.text, host->port);
        return;
    }
    hutch__words_add(out, HUTCH_FENCE_CAPTURE "%s:80", range.text);
    hutch__words_add(out, HUTCH_FENCE_CAPTURE "%s:443", range.text);
}

static void describe_gateway_only(const struct hutch__network_spec *network,
                                  struct hutch__words *out)
{
    hutch__words_add(out, HUTCH_FENCE_GATEWAY_ONLY);
    hutch__words_add(out, HUTCH_FENCE_CAPTURE HUTCH_LISTED_NAMES_RANGE ":0");
    for (size_t i = 0; i < network->listed_host_count; i++)
        capture_host(&network->listed_hosts[i], out);
}

static void describe_secrets(const struct hutch__spec *spec, struct hutch__words *out)
{
    for (size_t i = 0; i < spec->secrets.host_count; i++) {
        struct hutch__range_text stand_in;
        if (hutch__secret_stand_in_address(spec, i, &stand_in))
            hutch__words_add(out, HUTCH_FENCE_CAPTURE "%s:0", stand_in.text);
        capture_host(&spec->secrets.hosts[i].host, out);
    }
}

static int describe_addresses(const struct hutch__network_spec *network, bool has_ipv6,
                              struct hutch__words *out, hutch_error **err)
{
    HUTCH_AUTO_ADDRESS_POLICY(policy);
    if (!hutch__address_policy_init(&policy, network->allowed_private.items,
                                    network->allowed_private.count, true))
        return errno == ENOMEM ? hutch__fail_memory(err)
                               : hutch__fail_errno(err, "cannot list this machine's addresses");
    for (size_t i = 0; i < policy.count; i++) {
        const struct hutch__address_rule *rule = &policy.rules[i];
        if (i == policy.first_general_rule && network->kind == HUTCH_NETWORK_KIND_NAMED)
            hutch__words_add(out, HUTCH_FENCE_SUBNETS);
        if (has_ipv6 || !rule->range.is_ipv6)
            hutch__words_add(out, "%s%s", rule->allows ? HUTCH_FENCE_ALLOW : HUTCH_FENCE_DENY,
                             hutch__range_text(&rule->range).text);
    }
    return 0;
}

int hutch__fence_describe(const struct hutch__spec *spec, bool has_ipv6, struct hutch__words *out,
                          hutch_error **err)
{
    const struct hutch__network_spec *network = &spec->network;
    if (network->allowed_hosts.count) {
        describe_gateway_only(network, out);
        return 0;
    }
    describe_secrets(spec, out);
    for (size_t i = 0; i < network->dns_servers.count; i++)
        hutch__words_add(out, HUTCH_FENCE_DNS "%s", network->dns_servers.items[i]);
    for (size_t i = 0; i < network->port_count; i++) {
        if (network->ports[i].is_udp) {
            hutch__words_add(out, HUTCH_FENCE_UDP_REPLIES);
            break;
        }
    }
    return describe_addresses(network, has_ipv6, out, err);
}
