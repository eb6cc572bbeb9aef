#include "engine/embedded/net/unix_socket.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"

static int open_socket(const char *directory, const char *name, bool listening)
{
    HUTCH_AUTO_CLOSE int anchor = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (anchor < 0)
        return -1;
    HUTCH_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d/%s", anchor,
             name);
    /* Linux gives the file this mode. */
    if (listening && fd >= 0)
        fchmod(fd, 0600);
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    bool ready = fd >= 0 &&
                 (listening ? bind(fd, generic, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, generic, sizeof(address)) == 0);
    return ready ? hutch__take_fd(&fd) : -1;
}

int hutch__socket_listen(const char *directory, const char *name)
{
    return open_socket(directory, name, true);
}

int hutch__socket_connect(const char *directory, const char *name)
{
    return open_socket(directory, name, false);
}
