#include "guest/input.h"

static void deliver(struct watch *watch, uint32_t events)
{
    (void)events;
    struct input *input = HUTCH_CONTAINER(watch, struct input, watch);
    struct stream *stream = input->stream;
    ssize_t written =
        input->queue.length ? write(watch->fd, input->queue.data, input->queue.length) : 0;
    bool broken = written < 0 && errno != EAGAIN;
    size_t taken = written > 0 ? (size_t)written : 0;
    hutch__buf_consume(&input->queue, taken);
    if (taken && !input->ended)
        stream_grant(stream, taken);
    if (!broken && (!input->ended || input->queue.length)) {
        watch_set(watch, input->queue.length ? EPOLLOUT : 0);
        return;
    }
    input_close(input);
    if (input->closed)
        input->closed(stream, !broken);
}

void input_open(struct input *input, struct stream *stream, int fd)
{
    *input =
        (struct input){ .watch = { .fd = fd, .ready = deliver }, .stream = fd < 0 ? NULL : stream };
}

bool input_feed(struct input *input, const char *bytes, size_t length)
{
    if (!input->stream || input->ended)
        return true;
    input->ended = !length;
    if (length)
        input->mid_line = bytes[length - 1] != '\n' && bytes[length - 1] != '\r';
    hutch__buf_append(&input->queue, bytes, length);
    if (input->ended && input->types_end) {
        hutch__buf_append(&input->queue, "\4\4", input->mid_line ? 2 : 1);
        input->mid_line = false;
    }
    if (input->queue.failed)
        return false;
    deliver(&input->watch, 0);
    return true;
}

void input_close(struct input *input)
{
    if (!input->stream)
        return;
    watch_close(&input->watch);
    hutch__buf_clear(&input->queue);
    input->stream = NULL;
}
