#include "guest/input.h"

#include <fcntl.h>

static void deliver(struct watch *watch, uint32_t events)
{
    (void)events;
    struct input *input = HUTCH_CONTAINER(watch, struct input, watch);
    ssize_t written = write(watch->fd, hutch__buf_text(&input->queue), input->queue.length);
    if (written > 0) {
        hutch__buf_consume(&input->queue, (size_t)written);
        stream_grant(input->stream, (size_t)written);
    }
    if ((written < 0 && errno != EAGAIN) || (input->ended && !input->queue.length))
        input_close(input);
    else
        watch_set(watch, input->queue.length ? EPOLLOUT : 0);
}

int input_open(struct input *input, struct stream *stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *input = (struct input){ .watch = { .fd = ends[1], .ready = deliver }, .stream = stream };
    return ends[0];
}

bool input_feed(struct input *input, const char *bytes, size_t length)
{
    if (!input->stream || input->ended)
        return true;
    input->ended = !length;
    hutch__buf_append(&input->queue, bytes, length);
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
