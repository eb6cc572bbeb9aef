#include "engine/embedded/net/network.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "egress/fence.h"
#include "wire/fence.h"
#include "wire/setup.h"

enum { LOG_MAX_BYTES = 64 << 10 };

int hutch__network_check(const struct hutch__call *call, const struct hutch__network_spec *network,
                         hutch_error **err)
{
    if (network->kind == HUTCH_NETWORK_KIND_NAMED)
        return hutch__engine_refuse(call, err, "network",
                                    "it has no named networks; use default, none or host");
    if (network->kind != HUTCH_NETWORK_KIND_DEFAULT)
        return 0;
    struct hutch__path program;
    if (!hutch__path_find_program("slirp4netns", &program))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "the network needs slirp4netns; install the package of that name. %s",
                           HUTCH_NETWORK_REMEDY);
    if (access("/dev/net/tun", R_OK | W_OK) < 0) {
        const char *fix = errno == ENOENT ? "modprobe tun" : "chmod 666 /dev/net/tun";
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "the network needs /dev/net/tun (%s); as root, run `%s`. %s",
                           strerror(errno), fix, HUTCH_NETWORK_REMEDY);
    }
    return 0;
}

/* With --enable-sandbox, slirp4netns sees only /etc and /run. It needs the host's resolv.conf for
 * DNS, so it cannot have that flag if the file is a link to another place. */
static bool can_enable_sandbox(void)
{
    char link[PATH_MAX] = "";
    if (readlink("/etc/resolv.conf", link, sizeof(link) - 1) < 0)
        return true;
    if (!hutch__text_starts_with(link, "/run/") && !hutch__text_starts_with(link, "../run/"))
        return false;
    struct hutch__path real;
    return realpath("/etc/resolv.conf", real.text) && hutch__path_within(real.text, "/run");
}

static bool publishes_udp_on_loopback(const struct hutch__network_spec *network)
{
    for (size_t i = 0; i < network->port_count; i++)
        if (network->ports[i].is_udp && hutch__text_starts_with(network->ports[i].address, "127."))
            return true;
    return false;
}

/* slirp4netns's --disable-host-loopback also drops the answers to UDP that comes from the host's
 * loopback. A sandbox that publishes such a port goes without that flag, if a fence can keep it
 * from the host's loopback instead. */
static bool answers_udp_on_loopback(const struct hutch__spec *spec)
{
    return publishes_udp_on_loopback(&spec->network) && !hutch__fence_breaking_capability(spec);
}

int hutch__network_check_creation(const struct hutch__call *call, hutch_error **err)
{
    const char *capability = hutch__fence_breaking_capability(call->spec);
    if (!capability || !publishes_udp_on_loopback(&call->spec->network))
        return 0;
    return hutch__engine_refuse(
        call, err, "publishedPorts",
        "with %s it cannot answer UDP from the host's loopback; give the port "
        "another address",
        capability);
}

int hutch__network_write_fence(const struct hutch__container *container,
                               const struct hutch__spec *spec, struct hutch__words *out,
                               hutch_error **err)
{
    bool has_fence = hutch__container_has_fence(container);
    if (!has_fence && !answers_udp_on_loopback(spec))
        return 0;
    if (spec->network.kind != HUTCH_NETWORK_KIND_DEFAULT)
        return hutch__fence_describe(spec, false, out, err);
    if (!spec->network.no_dns) {
        hutch__words_add(out, HUTCH_FENCE_DNS HUTCH_NETWORK_NAME_SERVER);
        if (!spec->network.dns_servers.count)
            HUTCH_TRY(hutch__fence_add_host_name_servers(out, err));
    }
    if (answers_udp_on_loopback(spec))
        hutch__words_add(out, HUTCH_FENCE_UDP_REPLIES);
    /* Some addresses of this subnet stand for the host's loopback, so no option opens it. */
    hutch__words_add(out, HUTCH_FENCE_DENY HUTCH_NETWORK_PREFIX "0/24");
    if (has_fence)
        return hutch__fence_describe(spec, false, out, err);
    hutch__words_split(out, HUTCH_FENCE_DENY "0.0.0.0/8 " HUTCH_FENCE_DENY "127.0.0.0/8");
    hutch__words_add(out, HUTCH_FENCE_ALLOW "0.0.0.0/0");
    return 0;
}

void hutch__network_write_command(const struct hutch__spec *spec, struct hutch__words *out)
{
    const struct hutch__network_spec *network = &spec->network;
    /* If the program is missing, hutch__network_check() reports that. */
    struct hutch__path program = { .text = "" };
    hutch__path_find_program("slirp4netns", &program);
    hutch__words_add(out, "%s", program.text);
    hutch__words_split(out, "--configure --mtu=65520 --enable-seccomp --netns-type=path");
    if (!answers_udp_on_loopback(spec))
        hutch__words_add(out, "--disable-host-loopback");
    hutch__words_add(out, "--cidr=" HUTCH_NETWORK_PREFIX "0/24");
    hutch__words_add(out, "--ready-fd=%d", HUTCH_NETWORK_FD_READY);
    hutch__words_add(out, "--exit-fd=%d", HUTCH_NETWORK_FD_EXIT);
    if (can_enable_sandbox())
        hutch__words_add(out, "--enable-sandbox");
    if (network->port_count)
        hutch__words_add(out, "--api-socket=" HUTCH_NETWORK_API_SOCKET);
    hutch__words_add(out, "/proc/self/fd/%d", HUTCH_NETWORK_FD_NAMESPACE);
    hutch__words_add(out, "eth0");
}

/* slirp4netns prints these lines when it succeeds too. */
static bool is_routine_line(const char *line)
{
    return !*line || hutch__text_starts_with(line, "WARNING") ||
           hutch__text_starts_with(line, "sent tapfd") ||
           hutch__text_starts_with(line, "received tapfd");
}

static int fail_with_log(const char *directory, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    hutch__file_read(hutch__path("%s/" HUTCH_NETWORK_LOG, directory).text, LOG_MAX_BYTES, &log,
                     NULL);
    HUTCH_AUTO_BUF struct hutch__buf reason = { 0 };
    for (char *rest = log.data; rest;) {
        const char *line = strsep(&rest, "\n");
        if (!is_routine_line(line))
            hutch__buf_printf(&reason, "%s%s", reason.length ? "; " : "", line);
    }
    return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                       "slirp4netns could not set the network up (%.500s). %s",
                       reason.length ? reason.data : "it gave no reason", HUTCH_NETWORK_REMEDY);
}

int hutch__network_await(const struct hutch__call *call, const char *directory, int guest_end,
                         hutch_error **err)
{
    struct pollfd fds[] = { { .fd = guest_end, .events = POLLIN },
                            { .fd = hutch__cancel_fd(call->cancel), .events = POLLIN } };
    int timeout_ms = (int)HUTCH_MIN(call->timeout_ms, INT_MAX);
    while (poll(fds, HUTCH_COUNT(fds), timeout_ms) < 0 && errno == EINTR)
        continue;
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    char byte;
    if (recv(guest_end, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1)
        return 0;
    bool slirp4netns_has_exited = fds[0].revents != 0;
    if (slirp4netns_has_exited)
        return fail_with_log(directory, err);
    return hutch__fail(
        err, HUTCH_EDEADLINE,
        "slirp4netns did not set the network up in time; raise HUTCH_ENGINE_TIMEOUT. %s",
        HUTCH_NETWORK_REMEDY);
}
