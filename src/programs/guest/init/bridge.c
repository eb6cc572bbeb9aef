#include "programs/guest/init/bridge.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "base/buf.h"
#include "base/list.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/loop.h"

enum {
    CROSSINGS_MAX = 256, /* further clients are hung up on */
    CHUNK = 32 << 10,
    /* Nothing tells when a server's queue has room again. */
    RETRY_NS = 5000000,
    RETRIES_MAX = 2000,
};

struct bridge {
    struct watch listening;
    struct sockaddr_un target;
};

struct side {
    struct watch watch;
    struct crossing *crossing;
    struct hutch__buf unsent;
    bool ended; /* it has nothing more to say */
};

struct crossing {
    const struct bridge *bridge;
    struct side sides[2]; /* the client, then the server */
    struct watch timer;
    unsigned retries;
};

static size_t crossing_count;

static void crossing_free(struct crossing *crossing)
{
    for (size_t i = 0; i < 2; i++) {
        watch_close(&crossing->sides[i].watch);
        hutch__buf_clear(&crossing->sides[i].unsent);
    }
    watch_close(&crossing->timer);
    crossing_count--;
    free(crossing);
}

static void carry(struct side *from, struct side *to)
{
    if (!from->ended && !to->unsent.length) {
        char *room = hutch__buf_reserve(&to->unsent, CHUNK);
        ssize_t got = room ? read(from->watch.fd, room, CHUNK) : 0;
        if (got > 0)
            hutch__buf_commit(&to->unsent, (size_t)got);
        from->ended = got == 0 || (got < 0 && errno != EAGAIN);
        if (from->ended)
            shutdown(to->watch.fd, SHUT_WR);
    }
    ssize_t sent = to->unsent.length ? write(to->watch.fd, to->unsent.data, to->unsent.length) : 0;
    if (sent >= 0) {
        hutch__buf_consume(&to->unsent, (size_t)sent);
    } else if (errno != EAGAIN) {
        hutch__buf_clear(&to->unsent);
        shutdown(from->watch.fd, SHUT_RD);
        from->ended = true;
    }
}

static void advance(struct crossing *crossing)
{
    struct side *sides = crossing->sides;
    carry(&sides[0], &sides[1]);
    carry(&sides[1], &sides[0]);
    for (size_t i = 0; i < 2; i++)
        watch_set(&sides[i].watch, (sides[i].ended || sides[!i].unsent.length ? 0U : EPOLLIN) |
                                       (sides[i].unsent.length ? EPOLLOUT : 0U));
    if (sides[0].ended && sides[1].ended)
        crossing_free(crossing);
}

static void side_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    advance(HUTCH_CONTAINER(watch, struct side, watch)->crossing);
}

static void dial(struct watch *timer, uint32_t events)
{
    (void)events;
    struct crossing *crossing = HUTCH_CONTAINER(timer, struct crossing, timer);
    const struct sockaddr_un *target = &crossing->bridge->target;
    if (connect(crossing->sides[1].watch.fd, (const struct sockaddr *)target, sizeof(*target)) ==
        0) {
        watch_close(timer);
        advance(crossing);
        return;
    }
    bool is_busy = errno == EAGAIN && crossing->retries++ < RETRIES_MAX;
    if (is_busy && timer->fd < 0)
        timer->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (is_busy && timerfd_settime(timer->fd, 0,
                                   &(struct itimerspec){ .it_value.tv_nsec = RETRY_NS }, NULL) == 0)
        watch_set(timer, EPOLLIN);
    else
        crossing_free(crossing);
}

static void accept_one(struct watch *watch, uint32_t events)
{
    (void)events;
    HUTCH_AUTO_CLOSE int client = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct crossing *crossing =
        client >= 0 && crossing_count < CROSSINGS_MAX ? malloc(sizeof(*crossing)) : NULL;
    if (!crossing)
        return;
    int server = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *crossing = (struct crossing){
        .bridge = HUTCH_CONTAINER(watch, struct bridge, listening),
        .sides = { { { .fd = hutch__take_fd(&client), .ready = side_ready }, crossing },
                   { { .fd = server, .ready = side_ready }, crossing } },
        .timer = { .fd = -1, .ready = dial },
    };
    crossing_count++;
    dial(&crossing->timer, 0);
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return address;
}

int bridge_listen(const char *path)
{
    struct sockaddr_un address = address_of(path);
    HUTCH_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool ready = bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
                 chmod(path, 0666) == 0 && listen(fd, SOMAXCONN) == 0;
    return ready ? hutch__take_fd(&fd) : -1;
}

void bridge_open(int listener, const char *path)
{
    struct bridge *bridge = listener < 0 ? NULL : malloc(sizeof(*bridge));
    if (!bridge)
        die("cannot relay the socket '%s': %s", path, strerror(errno));
    *bridge = (struct bridge){ { .fd = listener, .ready = accept_one }, address_of(path) };
    watch_set(&bridge->listening, EPOLLIN);
}
