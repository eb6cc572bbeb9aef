#include "programs/shim/container/network_settings.h"

#include <fcntl.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "programs/shim/kernel.h"
#include "programs/shim/step.h"

#define PING_GROUPS "/proc/sys/net/ipv4/ping_group_range"

/* The kernel shows the empty range as the host's groups 1 and 0, which are not mapped here, and so
 * appear as the same number. */
static bool may_ping(void)
{
    char text[32] = "";
    HUTCH_AUTO_CLOSE int fd = open(PING_GROUPS, O_RDONLY | O_CLOEXEC);
    char *rest = text;
    if (read(fd, text, sizeof(text) - 1) <= 0)
        return false;
    unsigned long first = strtoul(text, &rest, 10);
    return first != strtoul(rest, NULL, 10);
}

void prepare_own_network(const char *first_ping_gid, const char *last_ping_gid)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
    HUTCH_AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        die("cannot bring the loopback interface up: %s", strerror(errno));

    /* A sandbox works without these settings, which a read-only /proc/sys would prevent. */
    write_kernel_file(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    /* The kernel stores the range in the host's ids, and empties it if those do not ascend. That
     * happens if a user's own group is above their subordinate ones. */
    char range[32];
    snprintf(range, sizeof(range), "%s %s", first_ping_gid, last_ping_gid);
    if (write_kernel_file(AT_FDCWD, PING_GROUPS, range) && may_ping())
        return;
    snprintf(range, sizeof(range), "%s %s", first_ping_gid, first_ping_gid);
    write_kernel_file(AT_FDCWD, PING_GROUPS, range);
}
