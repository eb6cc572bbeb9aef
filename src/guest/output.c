#include "guest/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>

enum {
    BUSY_BYTES = 32 << 10,
    BUSY_PIPE_SIZE = 1 << 20,
};

static size_t waiting_bytes(int fd)
{
    int count = 0;
    return ioctl(fd, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

static void forward(struct watch *watch, uint32_t events)
{
    struct output *output = HUTCH_CONTAINER(watch, struct output, watch);
    size_t waiting = waiting_bytes(watch->fd);
    size_t room = stream_room(output->stream);
    /* Only for heavy writers: large pipes count against a quota per user. */
    if (waiting >= BUSY_BYTES && !output->grown) {
        output->grown = true;
        fcntl(watch->fd, F_SETPIPE_SZ, BUSY_PIPE_SIZE);
    }
    if (!room || (!waiting && (events & EPOLLHUP)))
        watch_set(watch, 0);
    else if (waiting)
        stream_send_from_pipe(output->stream, output->channel, watch->fd, HUTCH_MIN(waiting, room));
}

int output_open(struct output *output, struct stream *stream, enum hutch__channel channel)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *output = (struct output){ .watch = { .fd = ends[0], .ready = forward },
                               .stream = stream,
                               .channel = channel };
    watch_set(&output->watch, EPOLLIN);
    return ends[1];
}

void output_seal(struct output *output)
{
    watch_set(&output->watch, 0);
    output->sealed = true;
    output->owed = output->stream ? waiting_bytes(output->watch.fd) : 0;
}

bool output_resume(struct output *output)
{
    if (!output->sealed) {
        if (output->stream)
            watch_set(&output->watch, EPOLLIN);
        return false;
    }
    for (size_t room; output->owed && (room = stream_room(output->stream));) {
        size_t length = HUTCH_MIN(output->owed, room);
        stream_send_from_pipe(output->stream, output->channel, output->watch.fd, length);
        output->owed -= length;
    }
    return !output->owed;
}

/* False once no writer is left. */
static bool discard(int fd)
{
    static char sink[64 << 10];
    return read(fd, sink, sizeof(sink)) != 0;
}

static void drain(struct watch *watch, uint32_t events)
{
    (void)events;
    if (discard(watch->fd))
        return;
    watch_close(watch);
    free(watch);
}

void output_close(struct output *output)
{
    if (!output->stream)
        return;
    watch_set(&output->watch, 0);
    struct watch *draining = discard(output->watch.fd) ? malloc(sizeof(*draining)) : NULL;
    if (draining) {
        *draining = (struct watch){ .fd = hutch__take_fd(&output->watch.fd), .ready = drain };
        watch_set(draining, EPOLLIN);
    }
    watch_close(&output->watch);
}
