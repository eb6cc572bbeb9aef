#include "cli/relay.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/poll.h"
#include "cli/console.h"

enum {
    BULK_OUTPUT_BYTES = 256 << 10,
    LARGE_PIPE_BYTES = 1 << 20,
    STDIN_WAIT_MS = 100,
};

/* A larger pipe speeds up bulk output. The pipe is enlarged only after a lot of it, because pipe
 * buffers count against a per-user quota. */
static void enlarge_pipe(struct relay *relay, int fd, size_t length)
{
    bool was_bulk = relay->output_bytes[fd] >= BULK_OUTPUT_BYTES;
    relay->output_bytes[fd] += length;
    if (was_bulk || relay->output_bytes[fd] < BULK_OUTPUT_BYTES)
        return;
#ifdef F_SETPIPE_SZ
    fcntl(fd, F_SETPIPE_SZ, LARGE_PIPE_BYTES);
#endif
}

/* The loop stops writing after a cancel, so that a stalled reader cannot keep hutch from exiting.
 * It records that as EINTR, which relay_outcome() does not treat as an error. */
void relay_output(void *user_data, hutch_stream stream, const void *bytes, size_t length)
{
    struct relay *relay = user_data;
    int fd = stream == HUTCH_STDERR ? STDERR_FILENO : STDOUT_FILENO;
    enlarge_pipe(relay, fd, length);
    for (const char *next = bytes; length && !relay->write_errno;) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            hutch__poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            relay->write_errno = errno;
            hutch_cancel_trigger(relay->cancel);
        }
        if (length && !relay->write_errno && hutch_cancel_triggered(relay->cancel))
            relay->write_errno = EINTR;
    }
    /* Stderr does not pass through the sandbox's terminal, so it lacks the carriage return that a
     * raw console needs. */
    if (fd == STDERR_FILENO && console_is_raw() && isatty(fd))
        hutch__write_all(fd, "\r", 1);
}

int relay_outcome(const struct relay *relay, int r, hutch_error **err)
{
    if (!relay->write_errno || relay->write_errno == EINTR)
        return r;
    hutch__error_clear(err);
    if (relay->write_errno == EPIPE)
        return 128 + SIGPIPE;
    return hutch__fail(err, HUTCH_ESYSTEM,
                       "hutch gave up, because its output cannot be written (%s)",
                       strerror(relay->write_errno));
}

ssize_t stdin_read(void *buffer, size_t size, const hutch_cancel *cancel)
{
    while (!hutch_cancel_triggered(cancel)) {
        ssize_t got = read(STDIN_FILENO, buffer, size);
        if (got >= 0 || (errno != EAGAIN && errno != EINTR))
            return hutch_cancel_triggered(cancel) ? -1 : got;
        if (errno == EAGAIN)
            hutch__poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
    }
    return -1;
}

bool stdin_has_data(void)
{
    int count = 0;
    return !isatty(STDIN_FILENO) &&
           poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, STDIN_WAIT_MS) > 0 &&
           ioctl(STDIN_FILENO, FIONREAD, &count) == 0 && count > 0;
}
