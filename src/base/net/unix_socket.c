#include "base/net/unix_socket.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/file.h"

#ifdef __APPLE__
/* macOS takes an address of SOCK_MAXADDRLEN bytes, though its sockaddr_un has room for a path of
 * only 104. */
struct address {
    unsigned char sun_len;
    sa_family_t sun_family;
    char sun_path[SOCK_MAXADDRLEN - offsetof(struct sockaddr_un, sun_path)];
};
#else
struct address {
    sa_family_t sun_family;
    char sun_path[sizeof(struct sockaddr_un) - offsetof(struct sockaddr_un, sun_path)];
};
#endif
_Static_assert(offsetof(struct address, sun_path) == offsetof(struct sockaddr_un, sun_path),
               "an address begins as a sockaddr_un does");

/* Returns false if the path is too long for an address. */
static bool make_plain_address(const char *directory, const char *name, struct address *out)
{
    *out = (struct address){ .sun_family = AF_UNIX };
    int length = snprintf(out->sun_path, sizeof(out->sun_path), "%s/%s", directory, name);
    return (size_t)length < sizeof(out->sun_path);
}

/* Returns a descriptor of the directory, or -1. The address is valid while that is open. */
static int make_address(const char *directory, const char *name, struct address *out)
{
#ifdef __linux__
    *out = (struct address){ .sun_family = AF_UNIX };
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        snprintf(out->sun_path, sizeof(out->sun_path), "/proc/thread-self/fd/%d/%s", fd, name);
    return fd;
#else
    if (make_plain_address(directory, name, out))
        return open(directory, O_RDONLY | O_CLOEXEC);
    errno = ENAMETOOLONG;
    return -1;
#endif
}

static int new_socket(void)
{
    HUTCH_AUTO_CLOSE int fd = hutch__stream_socket(AF_UNIX);
    return fd < 0 || hutch__set_nonblocking(fd) < 0 ? -1 : hutch__take_fd(&fd);
}

int hutch__socket_listen(const char *directory, const char *name)
{
    struct address address;
    HUTCH_AUTO_CLOSE int directory_fd = make_address(directory, name, &address);
    if (directory_fd < 0)
        return -1;
    HUTCH_AUTO_CLOSE int fd = new_socket();
    if (fd < 0)
        return -1;
    /* Linux gives this mode to the file that bind() makes. */
    fchmod(fd, 0600);
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return hutch__take_fd(&fd);
}

int hutch__socket_connect(const char *directory, const char *name)
{
    struct address address;
    HUTCH_AUTO_CLOSE int directory_fd = -1;
    /* The plain path is preferred, because a process's first look into /proc is slow. */
    if (!make_plain_address(directory, name, &address)) {
        directory_fd = make_address(directory, name, &address);
        if (directory_fd < 0)
            return -1;
    }
    HUTCH_AUTO_CLOSE int fd = new_socket();
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return hutch__take_fd(&fd);
}

bool hutch__socket_is_stale(const char *directory, const char *name)
{
    struct address address;
    HUTCH_AUTO_CLOSE int directory_fd = make_address(directory, name, &address);
    return directory_fd >= 0 && hutch__file_is_stale_socket(address.sun_path);
}
