#include "base/poll.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/select.h>

/* Whether poll() has refused a descriptor that is open, and select() can take all of them. */
static bool needs_select(const struct pollfd *fds, nfds_t count)
{
    bool has_refused = false;
    for (nfds_t i = 0; i < count; i++) {
        if (fds[i].fd >= FD_SETSIZE)
            return false;
        if (!(fds[i].revents & POLLNVAL))
            continue;
        if (fcntl(fds[i].fd, F_GETFD) < 0)
            return false;
        has_refused = true;
    }
    return has_refused;
}

static int poll_with_select(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    fd_set readable;
    fd_set writable;
    FD_ZERO(&readable);
    FD_ZERO(&writable);
    int highest = -1;
    for (nfds_t i = 0; i < count; i++) {
        fds[i].revents = 0;
        if (fds[i].fd >= 0 && fds[i].events & POLLIN)
            FD_SET(fds[i].fd, &readable);
        if (fds[i].fd >= 0 && fds[i].events & POLLOUT)
            FD_SET(fds[i].fd, &writable);
        if (fds[i].fd > highest)
            highest = fds[i].fd;
    }
    struct timeval timeout = { .tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000 };
    if (select(highest + 1, &readable, &writable, NULL, timeout_ms < 0 ? NULL : &timeout) < 0)
        return -1;
    int ready_count = 0;
    for (nfds_t i = 0; i < count; i++) {
        int events = 0;
        if (fds[i].fd >= 0 && FD_ISSET(fds[i].fd, &readable))
            events |= POLLIN;
        if (fds[i].fd >= 0 && FD_ISSET(fds[i].fd, &writable))
            events |= POLLOUT;
        fds[i].revents = (short)(events & fds[i].events);
        if (fds[i].revents)
            ready_count++;
    }
    return ready_count;
}

int hutch__poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int ready_count = poll(fds, count, timeout_ms);
    if (ready_count > 0 && needs_select(fds, count))
        return poll_with_select(fds, count, timeout_ms);
    return ready_count;
}

bool hutch__has_lost_reader(int fd)
{
    struct pollfd writable = { .fd = fd, .events = POLLOUT };
    return poll(&writable, 1, 0) > 0 && writable.revents & (POLLHUP | POLLERR);
}
