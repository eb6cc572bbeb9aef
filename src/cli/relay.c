#include "cli/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "cli/console.h"

enum {
    HEAVY_BYTES = 64 << 10,
    WIDE_PIPE_BYTES = 1 << 20,
    WRITER_START_MS = 100,
};

/* For heavy writers only, since large pipes count against a quota per user. */
static void widen_pipe(struct relay *relay, int fd, size_t length)
{
#ifdef F_SETPIPE_SZ
    if (length > HEAVY_BYTES && !relay->widened[fd])
        fcntl(fd, F_SETPIPE_SZ, WIDE_PIPE_BYTES);
#endif
    relay->widened[fd] |= length > HEAVY_BYTES;
}

/* Gives up after a cancel, so that a stalled reader cannot keep hutch from ending. */
void relay_output(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    struct relay *relay = user_data;
    int fd = stream == HUTCH_STDERR ? STDERR_FILENO : STDOUT_FILENO;
    widen_pipe(relay, fd, length);
    for (const char *next = bytes; length && !relay->failure;) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            relay->failure = errno;
            hutch_cancel_trigger(relay->cancel);
        }
        if (length && !relay->failure && hutch_cancel_triggered(relay->cancel))
            relay->failure = EINTR;
    }
    if (fd == STDERR_FILENO && console_is_raw() && isatty(fd))
        hutch__write_all(fd, "\r", 1);
}

int relay_outcome(const struct relay *relay, int r, hutch_error **err)
{
    if (!relay->failure || relay->failure == EINTR)
        return r;
    hutch__error_clear(err);
    if (relay->failure == EPIPE)
        return 128 + SIGPIPE;
    return hutch__fail(err, HUTCH_ESYSTEM,
                       "hutch gave up, because its output cannot be written (%s)",
                       strerror(relay->failure));
}

ssize_t stdin_read(void *buffer, size_t size, const hutch_cancel *cancel)
{
    while (!hutch_cancel_triggered(cancel)) {
        ssize_t got = read(STDIN_FILENO, buffer, size);
        if (got >= 0 || (errno != EAGAIN && errno != EINTR))
            return hutch_cancel_triggered(cancel) ? -1 : got;
        if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
    }
    return -1;
}

bool stdin_has_data(void)
{
    int count = 0;
    return !isatty(STDIN_FILENO) &&
           poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, WRITER_START_MS) > 0 &&
           ioctl(STDIN_FILENO, FIONREAD, &count) == 0 && count > 0;
}
