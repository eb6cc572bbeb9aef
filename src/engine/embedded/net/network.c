#include "engine/embedded/net/network.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/net/resolver.h"
#include "wire/setup.h"

#define WITHOUT "`--network none` works without it"

enum hutch__network_mode hutch__network_mode(const json_t *config)
{
    const char *network = hutch__json_string_or(config, "network", "default");
    if (json_array_size(json_object_get(config, "allowHosts")))
        return HUTCH_NETWORK_NONE;
    if (strcmp(network, "host") == 0)
        return HUTCH_NETWORK_HOST;
    return strcmp(network, "default") == 0 ? HUTCH_NETWORK_OUTBOUND : HUTCH_NETWORK_NONE;
}

int hutch__network_check(const struct hutch__call *call, const json_t *config, hutch_error **err)
{
    if (!hutch__text_matches(hutch__json_string_or(config, "network", "default"),
                             "default|none|host"))
        return hutch__refuse(call, "network", "it has no named networks; use default, none or host",
                             err);
    if (hutch__network_mode(config) != HUTCH_NETWORK_OUTBOUND)
        return 0;
    size_t i;
    json_t *server;
    json_array_foreach(json_object_get(config, "dns"), i, server) {
        if (hutch__text_starts_with(json_string_value(server), "127."))
            return hutch__refuse(
                call, "dns",
                "that is the sandbox's own loopback; leave it out to use the host's resolver", err);
        if (strchr(json_string_value(server), ':'))
            return hutch__refuse(call, "dns", "its network has no IPv6; give an IPv4 address", err);
    }
    if (hutch__resolver_is_out_of_reach(config))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "the network has no IPv6, and the host has no other name server; give "
                           "one with --dns. " WITHOUT);
    struct hutch__path program;
    if (!hutch__path_find_program("slirp4netns", &program))
        return hutch__fail(
            err, HUTCH_EENGINE_UNAVAILABLE,
            "the network needs slirp4netns; install the package of that name. " WITHOUT);
    if (access("/dev/net/tun", R_OK | W_OK) < 0)
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "the network needs /dev/net/tun (%s); as root, run `%s`. " WITHOUT,
                           strerror(errno),
                           errno == ENOENT ? "modprobe tun" : "chmod 666 /dev/net/tun");
    return 0;
}

/* Its sandbox keeps only /etc and /run, and it needs the host's resolv.conf for DNS. */
static bool resolver_is_in_reach(void)
{
    char link[PATH_MAX] = "";
    struct hutch__path real;
    if (readlink("/etc/resolv.conf", link, sizeof(link) - 1) < 0)
        return true;
    return hutch__text_matches(link, "(\\.\\.)?/run/.*") &&
           realpath("/etc/resolv.conf", real.text) && hutch__path_within(real.text, "/run");
}

json_t *hutch__network_command(const json_t *config)
{
    struct hutch__path program = { "" };
    hutch__path_find_program("slirp4netns", &program);
    bool publishes = json_array_size(json_object_get(config, "publishedPorts"));
    return json_pack("[s sssss ooo s*s* os]", program.text, "--configure", "--mtu=65520",
                     "--disable-host-loopback", "--enable-seccomp", "--netns-type=path",
                     json_string("--cidr=" HUTCH_NETWORK_PREFIX "0/24"),
                     json_sprintf("--ready-fd=%d", HUTCH_NETWORK_FD_READY),
                     json_sprintf("--exit-fd=%d", HUTCH_NETWORK_FD_EXIT),
                     resolver_is_in_reach() ? "--enable-sandbox" : NULL,
                     publishes ? "--api-socket=" HUTCH_NETWORK_API : NULL,
                     json_sprintf("/proc/self/fd/%d", HUTCH_NETWORK_FD_NAMESPACE), "eth0");
}

int hutch__network_await(const struct hutch__call *call, const char *directory, int guest_end,
                         hutch_error **err)
{
    struct pollfd fds[] = { { guest_end, POLLIN }, { hutch__cancel_fd(call->cancel), POLLIN } };
    while (poll(fds, HUTCH_COUNT(fds), (int)HUTCH_MIN(call->timeout_ms, INT_MAX)) < 0 &&
           errno == EINTR)
        continue;
    HUTCH_TRY(hutch__cancel_check(call->cancel, err));
    char byte;
    if (recv(guest_end, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1)
        return 0;
    if (!fds[0].revents)
        return hutch__fail(
            err, HUTCH_EDEADLINE,
            "slirp4netns did not set the network up in time; raise HUTCH_ENGINE_TIMEOUT. " WITHOUT);
    HUTCH_AUTO_BUF struct hutch__buf log = { 0 };
    hutch__file_read(hutch__path("%s/" HUTCH_NETWORK_LOG, directory).text, 1 << 16, &log, NULL);
    HUTCH_AUTO_BUF struct hutch__buf reason = { 0 };
    char *rest = log.data;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line && !hutch__text_matches(line, "(WARNING|sent tapfd|received tapfd).*"))
            hutch__buf_printf(&reason, "%s%s", reason.length ? "; " : "", line);
    return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                       "slirp4netns could not set the network up (%.500s). " WITHOUT,
                       reason.length ? reason.data : "it gave no reason");
}
