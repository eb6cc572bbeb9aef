/* The rules filter the packets that leave the sandbox. For TCP they need no connection tracking:
 * only a packet that opens a connection is judged, and a process without NET_RAW cannot send any
 * other packet outside a connection. So a client at a private address still gets its answers from a
 * published port. */
#include "programs/fence/install.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "programs/fence/nftables.h"
#include "wire/fence.h"

#define FILTER "filter"
#define REFUSE "refuse"
#define CAPTURE "capture"

enum { DNS_PORT = 53, PROBE_PORT = 9, TEXT_FILE_MAX = 16 << 10 };
/* The ICMPv6 messages by which neighbours and routers find each other. */
enum { ICMPV6_DISCOVERY_FIRST = 130, ICMPV6_DISCOVERY_LAST = 143 };

/* The fence drops UDP to this loopback address, which is how fence_is_installed() recognises it. */
static const struct hutch__range probe_address = { .bits = 32, .bytes = { 127, 255, 255, 254 } };
static const struct hutch__range loopback = { .bits = 32, .bytes = { 127, 0, 0, 1 } };

/* Returns what follows `prefix` in the word, or NULL if the word is another one. */
static const char *value_of(const char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static const char *find_word(char *const *words, const char *prefix)
{
    for (; *words; words++)
        if (value_of(*words, prefix))
            return value_of(*words, prefix);
    return NULL;
}

/* The file may be anything that the sandbox has put there, so this never blocks. A file that cannot
 * be read counts as empty. */
static void read_text_file(const char *path, char text[TEXT_FILE_MAX])
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = read(fd, text, TEXT_FILE_MAX - 1);
    text[length > 0 ? length : 0] = '\0';
}

static void allow_port(struct nft_batch *batch, const struct hutch__range *range, unsigned port)
{
    static const uint8_t protocols[] = { IPPROTO_UDP, IPPROTO_TCP };
    for (size_t i = 0; i < HUTCH_COUNT(protocols); i++) {
        nft_begin_rule(batch, FILTER);
        nft_match_destination(batch, range);
        nft_match_protocol(batch, protocols[i]);
        nft_match_port(batch, port);
        nft_then_accept(batch);
    }
}

static void add_range(struct nft_batch *batch, const struct hutch__range *range, bool allows)
{
    nft_begin_rule(batch, FILTER);
    nft_match_destination(batch, range);
    if (allows)
        nft_then_accept(batch);
    else
        nft_then_goto(batch, REFUSE);
}

static void allow_name_servers(struct nft_batch *batch)
{
    char text[TEXT_FILE_MAX];
    read_text_file("/etc/resolv.conf", text);
    struct hutch__range server;
    for (const char *rest = text; hutch__next_name_server(&rest, &server);) {
        allow_port(batch, &server, DNS_PORT);
        dprintf(STDOUT_FILENO, HUTCH_FENCE_DNS "%s\n", hutch__address_text(&server).text);
    }
}

static bool allow_own_subnets(struct nft_batch *batch)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return false;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        struct hutch__range address;
        struct hutch__range mask;
        if (each->ifa_flags & IFF_LOOPBACK ||
            !hutch__range_of_socket_address(each->ifa_addr, &address) ||
            !hutch__range_of_socket_address(each->ifa_netmask, &mask))
            continue;
        bool is_link_local = address.is_ipv6 && address.bytes[0] == 0xfe;
        unsigned bits = 0;
        for (size_t i = 0; i < sizeof(mask.bytes); i++)
            bits += (unsigned)__builtin_popcount(mask.bytes[i]);
        struct hutch__range subnet = hutch__range_prefix(address, bits);
        if (!is_link_local)
            add_range(batch, &subnet, true);
    }
    freeifaddrs(interfaces);
    return true;
}

static bool add_capture(struct nft_batch *batch, const char *value)
{
    const char *colon = strrchr(value, ':');
    struct hutch__range range;
    if (!colon || !hutch__range_parse(value, (size_t)(colon - value), &range))
        return false;
    unsigned port = (unsigned)strtoul(colon + 1, NULL, 10);
    nft_begin_rule(batch, CAPTURE);
    nft_match_destination(batch, &range);
    nft_match_protocol(batch, IPPROTO_TCP);
    if (port)
        nft_match_port(batch, port);
    nft_then_redirect(batch, HUTCH_CAPTURE_PORT);
    return true;
}

static void capture_queries(struct nft_batch *batch)
{
    nft_begin_rule(batch, CAPTURE);
    nft_match_destination(batch, &(struct hutch__range){ .bits = 0 });
    nft_match_protocol(batch, IPPROTO_UDP);
    nft_match_port(batch, DNS_PORT);
    nft_then_redirect(batch, HUTCH_QUERY_PORT);
}

static bool add_hosts_line(const char *line)
{
    char text[TEXT_FILE_MAX];
    char wanted[512];
    snprintf(wanted, sizeof(wanted), "\n%s\n", line);
    read_text_file("/etc/hosts", text);
    if (strstr(text, wanted))
        return true;
    HUTCH_AUTO_CLOSE int fd =
        open("/etc/hosts", O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
    return write(fd, wanted, strlen(wanted)) == (ssize_t)strlen(wanted);
}

static bool is_word_with_range(const char *word, const char *prefix, struct hutch__range *out)
{
    const char *value = value_of(word, prefix);
    return value && hutch__range_parse(value, strlen(value), out);
}

static bool apply_word(struct nft_batch *batch, const char *word)
{
    struct hutch__range range;
    errno = EINVAL;
    if (value_of(word, HUTCH_FENCE_CAPTURE))
        return add_capture(batch, value_of(word, HUTCH_FENCE_CAPTURE));
    if (value_of(word, HUTCH_FENCE_HOSTS_LINE))
        return add_hosts_line(value_of(word, HUTCH_FENCE_HOSTS_LINE));
    if (strcmp(word, HUTCH_FENCE_SUBNETS) == 0)
        return allow_own_subnets(batch);

    if (is_word_with_range(word, HUTCH_FENCE_ALLOW, &range)) {
        add_range(batch, &range, true);
    } else if (is_word_with_range(word, HUTCH_FENCE_DENY, &range)) {
        add_range(batch, &range, false);
    } else if (is_word_with_range(word, HUTCH_FENCE_DNS, &range)) {
        allow_port(batch, &range, DNS_PORT);
    } else if (strcmp(word, HUTCH_FENCE_RESOLV_CONF) == 0) {
        allow_name_servers(batch);
    } else if (strcmp(word, HUTCH_FENCE_GATEWAY_ONLY) == 0) {
        capture_queries(batch);
    } else if (strcmp(word, HUTCH_FENCE_UDP_REPLIES) == 0) {
        nft_begin_rule(batch, FILTER);
        nft_match_reply(batch);
        nft_then_accept(batch);
    } else {
        return value_of(word, HUTCH_FENCE_NOT_IN) != NULL;
    }
    return true;
}

/* A TCP connection gets a reset, and any other packet makes its sender's call fail with EPERM. An
 * ICMP error would reach a TCP socket only at its first retransmission, a second later. */
static void add_refusal_chain(struct nft_batch *batch)
{
    nft_add_chain(batch, REFUSE, NFT_CHAIN_PLAIN);
    nft_begin_rule(batch, REFUSE);
    nft_match_protocol(batch, IPPROTO_TCP);
    nft_then_reset(batch);
    nft_begin_rule(batch, REFUSE);
    nft_then_drop(batch);
}

static void allow_own_traffic(struct nft_batch *batch, bool is_gateway_only)
{
    nft_begin_rule(batch, FILTER);
    nft_match_open_tcp_connection(batch);
    nft_then_accept(batch);
    nft_begin_rule(batch, FILTER);
    nft_match_destination(batch, &probe_address);
    nft_then_drop(batch);
    /* Without a network, the default route leads to the loopback interface too, so there the
     * address has to decide. */
    if (is_gateway_only) {
        add_range(batch, &(struct hutch__range){ .bits = 8, .bytes = { 127 } }, true);
        add_range(batch, &(struct hutch__range){ .is_ipv6 = true }, true);
        return;
    }
    nft_begin_rule(batch, FILTER);
    nft_match_loopback_interface(batch);
    nft_then_accept(batch);
    nft_begin_rule(batch, FILTER);
    nft_match_icmpv6_types(batch, ICMPV6_DISCOVERY_FIRST, ICMPV6_DISCOVERY_LAST);
    nft_then_accept(batch);
}

/* Does `ip link set lo up; ip route add default dev lo src 127.0.0.1`. */
static bool route_all_to_loopback(void)
{
    /* These numbers and the header's layout are from <linux/rtnetlink.h>. */
    enum { NEW_ROUTE = 24, TABLE_MAIN = 254, PROTOCOL_BOOT = 3, SCOPE_LINK = 253, UNICAST = 1 };
    enum { ROUTING_PROTOCOL = 0, OUTPUT_INTERFACE = 4, PREFERRED_SOURCE = 7 };
    const uint8_t header[12] = { AF_INET, [4] = TABLE_MAIN, PROTOCOL_BOOT, SCOPE_LINK, UNICAST };
    const uint32_t interface = 1;
    HUTCH_AUTO_BUF struct hutch__buf route = { 0 };
    size_t start =
        netlink_begin_message(&route, NEW_ROUTE, NETLINK_FLAGS_CREATE, header, sizeof(header));
    netlink_add(&route, OUTPUT_INTERFACE, &interface, sizeof(interface));
    netlink_add(&route, PREFERRED_SOURCE, loopback.bytes, 4);
    netlink_end_message(&route, start);

    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
    HUTCH_AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, ROUTING_PROTOCOL);
    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0 && netlink_send(fd, &route);
}

static bool is_in_host_namespace(char *const *words)
{
    const char *inode = find_word(words, HUTCH_FENCE_NOT_IN);
    struct stat own;
    return inode && stat("/proc/self/ns/net", &own) == 0 && own.st_ino == strtoull(inode, NULL, 10);
}

static int fail(char *message, size_t size, const char *action, const char *hint)
{
    snprintf(message, size, HUTCH_FENCE_FAILED ": %.200s failed (%s)%s", action, strerror(errno),
             hint);
    return -1;
}

static void batch_clear(struct nft_batch *batch)
{
    hutch__buf_clear(&batch->messages);
}

int fence_install(char *const *words, char *message, size_t size)
{
    if (is_in_host_namespace(words)) {
        snprintf(message, size, HUTCH_FENCE_FAILED ": the engine gave it the host's own network");
        return -1;
    }
    bool is_gateway_only = find_word(words, HUTCH_FENCE_GATEWAY_ONLY);
    bool captures = is_gateway_only || find_word(words, HUTCH_FENCE_CAPTURE);
    HUTCH_CLEANUP(batch_clear) struct nft_batch batch = { 0 };
    nft_begin(&batch);
    add_refusal_chain(&batch);
    nft_add_chain(&batch, FILTER, NFT_CHAIN_FILTERS_OUTPUT);
    allow_own_traffic(&batch, is_gateway_only);
    if (captures) {
        nft_add_chain(&batch, CAPTURE, NFT_CHAIN_REDIRECTS_OUTPUT);
        /* The filter sees a redirected packet with its new address, but its old interface. */
        allow_port(&batch, &loopback, HUTCH_CAPTURE_PORT);
    }
    for (; *words; words++)
        if (!apply_word(&batch, *words))
            return fail(message, size, *words, "");
    nft_begin_rule(&batch, FILTER);
    nft_then_goto(&batch, REFUSE);

    if (is_gateway_only && !route_all_to_loopback())
        return fail(message, size, "adding a route", "");
    HUTCH_AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NFT_NETLINK_PROTOCOL);
    if (fd >= 0 && nft_commit(&batch, fd))
        return hutch__take_fd(&fd);
    const char *hint = captures ? "; the kernel needs the modules nf_tables, nft_reject_inet, "
                                  "nft_chain_nat and nft_redir"
                                : "; the kernel needs the modules nf_tables and nft_reject_inet";
    return fail(message, size, "adding nftables rules", errno == EPERM ? "" : hint);
}

bool fence_is_installed(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PROBE_PORT) };
    memcpy(&address.sin_addr, probe_address.bytes, 4);
    HUTCH_AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && sendto(fd, "", 0, 0, (struct sockaddr *)&address, sizeof(address)) < 0 &&
           errno == EPERM;
}
