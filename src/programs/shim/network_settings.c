#include "programs/shim/network_settings.h"

#include <fcntl.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "programs/shim/step.h"

#define PING_GROUPS "/proc/sys/net/ipv4/ping_group_range"

static bool write_setting(const char *path, const char *value)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, value, strlen(value)) > 0;
}

/* The kernel shows the empty range as "1 0". */
static bool some_group_may_ping(void)
{
    char first_digit;
    HUTCH_AUTO_CLOSE int fd = open(PING_GROUPS, O_RDONLY | O_CLOEXEC);
    return read(fd, &first_digit, 1) == 1 && first_digit == '0';
}

void prepare_own_network(void)
{
    struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
    HUTCH_AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        die("cannot bring the loopback interface up: %s", strerror(errno));

    /* A sandbox works without these settings, which a read-only /proc/sys would prevent. */
    write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    /* In a user namespace both ends of the range must be mapped, in ascending order on the host. */
    static const char *const ranges[] = { "0 2147483647", "0 65535", "0 0" };
    for (size_t i = 0; i < HUTCH_COUNT(ranges); i++)
        if (write_setting(PING_GROUPS, ranges[i]) && some_group_may_ping())
            break;
}
