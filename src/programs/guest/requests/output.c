#include "programs/guest/requests/output.h"

#include <fcntl.h>

#include "programs/guest/process/stdio.h"

enum {
    BUSY_BYTES = 32 << 10,
    BUSY_PIPE_SIZE = 1 << 20,
};

/* A terminal cannot be spliced, nor tell how much it holds. Returns how much was sent. */
static size_t send_some(struct output *output, size_t most)
{
    if (!output->is_terminal) {
        stream_send_from_pipe(output->stream, output->channel, output->watch.fd, most);
        return most;
    }
    char chunk[4096];
    ssize_t got = read(output->watch.fd, chunk, HUTCH_MIN(most, sizeof(chunk)));
    if (got <= 0)
        return 0;
    stream_send(output->stream, output->channel, chunk, (size_t)got);
    return (size_t)got;
}

static void forward(struct watch *watch, uint32_t events)
{
    struct output *output = HUTCH_CONTAINER(watch, struct output, watch);
    size_t waiting = stdio_waiting_bytes(watch->fd, output->is_terminal);
    size_t room = stream_room(output->stream);
    /* Only for heavy writers: large pipes count against a quota per user. */
    if (waiting >= BUSY_BYTES && !output->grown) {
        output->grown = true;
        fcntl(watch->fd, F_SETPIPE_SZ, BUSY_PIPE_SIZE);
    }
    bool sent = room && waiting && send_some(output, HUTCH_MIN(waiting, room));
    if (!room || (!sent && (events & EPOLLHUP)))
        watch_set(watch, 0);
}

void output_open(struct output *output, struct stream *stream, enum hutch__channel channel, int fd)
{
    *output = (struct output){ .watch = { .fd = fd, .ready = forward },
                               .stream = fd < 0 ? NULL : stream,
                               .channel = channel };
    watch_set(&output->watch, EPOLLIN);
}

void output_seal(struct output *output)
{
    watch_set(&output->watch, 0);
    output->sealed = true;
    output->owed = output->stream ? stdio_waiting_bytes(output->watch.fd, output->is_terminal) : 0;
}

bool output_resume(struct output *output)
{
    if (!output->sealed) {
        if (output->stream)
            watch_set(&output->watch, EPOLLIN);
        return false;
    }
    for (size_t room; output->owed && (room = stream_room(output->stream));) {
        size_t sent = send_some(output, HUTCH_MIN(output->owed, room));
        output->owed = sent ? output->owed - sent : 0;
    }
    return !output->owed;
}

void output_close(struct output *output)
{
    if (output->stream)
        stdio_drain(&output->watch);
}
