#include "programs/guest/core/loop.h"

#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "programs/guest/core/guest.h"

static int epoll_fd;

void loop_init(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        die("cannot make the event loop: %s", strerror(errno));
}

void watch_set(struct watch *watch, uint32_t events)
{
    if (watch->fd < 0 || events == watch->events)
        return;
    int operation = EPOLL_CTL_MOD;
    if (!events)
        operation = EPOLL_CTL_DEL;
    else if (!watch->events)
        operation = EPOLL_CTL_ADD;
    struct epoll_event event = { .events = events, .data.ptr = watch };
    if (epoll_ctl(epoll_fd, operation, watch->fd, &event) < 0)
        die("cannot watch a descriptor: %s", strerror(errno));
    watch->events = events;
}

void watch_close(struct watch *watch)
{
    /* close() alone would leave the descriptor in the epoll set while a keeper that was just forked
     * holds a copy. */
    watch_set(watch, 0);
    hutch__close(&watch->fd);
}

void loop_run_once(uint64_t deadline_ms)
{
    int timeout = -1;
    if (deadline_ms != NEVER) {
        uint64_t now = hutch__now_ms();
        timeout = deadline_ms > now ? (int)HUTCH_MIN(deadline_ms - now, INT_MAX) : 0;
    }
    struct epoll_event event;
    if (epoll_wait(epoll_fd, &event, 1, timeout) == 1) {
        struct watch *watch = event.data.ptr;
        watch->ready(watch, event.events);
    }
}
