#include "programs/guest/link/input.h"

#include <string.h>
#include <sys/timerfd.h>
#include <termios.h>

#define CTRL_D "\4"
#define CTRL_U "\25"

enum {
    REPEAT_FIRST_MS = 50,
    REPEAT_MAX_MS = 1600,
};

static void schedule_eof(struct input *input)
{
    input->repeat_ms =
        input->repeat_ms ? HUTCH_MIN(2 * input->repeat_ms, REPEAT_MAX_MS) : REPEAT_FIRST_MS;
    struct timespec delay = { input->repeat_ms / 1000, input->repeat_ms % 1000 * 1000000 };
    timerfd_settime(input->timer.fd, 0, &(struct itimerspec){ .it_value = delay }, NULL);
    watch_set(&input->timer, EPOLLIN);
}

static void type_eof(struct watch *watch, uint32_t events)
{
    (void)events;
    struct input *input = HUTCH_CONTAINER(watch, struct input, timer);
    struct termios modes;
    bool is_canonical = tcgetattr(input->watch.fd, &modes) == 0 && modes.c_lflag & ICANON;
    /* When a line editor switches the terminal to raw mode, an unread Ctrl-D turns into a NUL on
     * its line. Ctrl-U empties the line again, so that the next Ctrl-D counts as end of file. */
    const char *keys = input->last_eof_was_raw || is_canonical ? CTRL_D : CTRL_U CTRL_D;
    input->last_eof_was_raw = !is_canonical;
    if (write(input->watch.fd, keys, strlen(keys)) < 0 && errno != EAGAIN)
        watch_close(watch);
    else
        schedule_eof(input);
}

static void write_queue(struct watch *watch, uint32_t events)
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
        stream_grant_credit(stream, taken);
    if (!broken && (!input->ended || input->queue.length)) {
        watch_set(watch, input->queue.length ? EPOLLOUT : 0);
        return;
    }
    if (!broken && input->ends_with_ctrl_d && input->repeats_ctrl_d) {
        watch_set(watch, 0);
        input->timer.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        schedule_eof(input);
        return;
    }
    input_close(input);
    if (input->closed)
        input->closed(stream, !broken);
}

void input_open(struct input *input, struct stream *stream, int fd)
{
    *input = (struct input){ .watch = { .fd = fd, .ready = write_queue },
                             .stream = fd < 0 ? NULL : stream,
                             .timer = { .fd = -1, .ready = type_eof } };
}

bool input_feed(struct input *input, const char *bytes, size_t length)
{
    if (!input->stream || input->ended)
        return true;
    input->ended = !length;
    if (length)
        input->mid_line = bytes[length - 1] != '\n' && bytes[length - 1] != '\r';
    hutch__buf_append(&input->queue, bytes, length);
    if (input->ended && input->ends_with_ctrl_d) {
        hutch__buf_append(&input->queue, CTRL_D CTRL_D, input->mid_line ? 2 : 1);
        input->mid_line = false;
    }
    if (input->queue.failed)
        return false;
    write_queue(&input->watch, 0);
    return true;
}

void input_close(struct input *input)
{
    if (!input->stream)
        return;
    watch_close(&input->watch);
    watch_close(&input->timer);
    hutch__buf_clear(&input->queue);
    input->stream = NULL;
}
