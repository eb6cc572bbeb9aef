#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"

int hutch__pipe(int ends[2])
{
#ifdef __APPLE__
    if (pipe(ends) < 0)
        return -1;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return 0;
#else
    return pipe2(ends, O_CLOEXEC);
#endif
}

int hutch__socket_pair(int ends[2])
{
#ifdef __APPLE__
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return -1;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    setsockopt(ends[0], SOL_SOCKET, SO_NOSIGPIPE, &(int){ 1 }, sizeof(int));
#else
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
#endif
    int buffer_bytes = 512 << 10;
    for (size_t i = 0; i < 2; i++) {
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
        setsockopt(ends[i], SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(buffer_bytes));
    }
    return 0;
}

#ifdef __APPLE__
/* macOS has no SOCK_CLOEXEC, and had no MSG_NOSIGNAL before version 11. */
static int set_socket_flags(int fd)
{
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &(int){ 1 }, sizeof(int));
    }
    return fd;
}
#endif

int hutch__stream_socket(int family)
{
#ifdef __APPLE__
    return set_socket_flags(socket(family, SOCK_STREAM, 0));
#else
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
#endif
}

int hutch__tcp_socket(void)
{
    return hutch__stream_socket(AF_INET);
}

int hutch__accept(int listener)
{
#ifdef __APPLE__
    return set_socket_flags(accept(listener, NULL, NULL));
#else
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
#endif
}

int hutch__set_nonblocking(int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK);
}

int hutch__wake_pipe(int ends[2])
{
    if (hutch__pipe(ends) < 0)
        return -1;
    hutch__set_nonblocking(ends[0]);
    hutch__set_nonblocking(ends[1]);
    return 0;
}

void hutch__raise_open_file_limit(size_t wanted)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return;
    /* Older versions of macOS refuse a value above a limit of their own, even if the hard limit is
     * higher. */
    for (rlim_t count = HUTCH_MIN((rlim_t)wanted, files.rlim_max); count > files.rlim_cur;
         count /= 2) {
        if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, files.rlim_max }) == 0)
            return;
    }
}

int hutch__write_all(int fd, const void *bytes, size_t length)
{
    const char *next = bytes;
    while (length) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}
