#include "programs/shim/pause.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "wire/frame.h"
#include "wire/requests.h"
#include "wire/shim.h"

enum {
    FREEZE_STREAM = 1,
    USAGE_STREAM = 2,
    READ_CHUNK = 4096,
};

struct connection {
    int fd;
    int timeout_ms;
    struct hutch__buf in;
    struct hutch__buf out;
};

/* The guest resumes the sandbox when the link ends. That takes shutdown(), since close() would not
 * end the link while the library still has its own descriptor of the socket. */
static _Noreturn void resume_and_exit(const struct connection *guest, int code, const char *message)
{
    shutdown(guest->fd, SHUT_RDWR);
    if (message)
        dprintf(STDERR_FILENO, "%s\n", message);
    _exit(code);
}

static _Noreturn void exit_as_stopped(const struct connection *guest)
{
    resume_and_exit(guest, HUTCH_PAUSE_EXIT_STOPPED, "the sandbox has stopped");
}

static void queue_request(struct connection *guest, uint32_t stream, enum hutch__request_kind kind)
{
    hutch__frame_write_header(&guest->out, stream, HUTCH_FRAME_OPEN, 0,
                              sizeof(uint16_t) + sizeof(uint32_t));
    hutch__write_u16(&guest->out, (uint16_t)kind);
    hutch__write_u32(&guest->out, 0);
}

/* The few bytes that are queued always fit in the socket's buffer, so one send() is enough. */
static void send_queued(struct connection *guest)
{
    if (guest->out.failed)
        resume_and_exit(guest, 1, "out of memory");
    if (send(guest->fd, guest->out.data, guest->out.length, MSG_NOSIGNAL) < 0)
        exit_as_stopped(guest);
    hutch__buf_consume(&guest->out, guest->out.length);
}

static void receive(struct connection *guest)
{
    char *room = hutch__buf_reserve(&guest->in, READ_CHUNK);
    if (!room)
        resume_and_exit(guest, 1, "out of memory");
    if (poll(&(struct pollfd){ .fd = guest->fd, .events = POLLIN }, 1, guest->timeout_ms) <= 0)
        resume_and_exit(guest, 1, "the guest does not answer; stop the sandbox, and try again");
    ssize_t got = read(guest->fd, room, READ_CHUNK);
    if (got <= 0)
        exit_as_stopped(guest);
    hutch__buf_commit(&guest->in, (size_t)got);
}

static _Noreturn void exit_as_refused(const struct connection *guest, struct hutch__reader *refusal)
{
    uint16_t failure = hutch__read_u16(refusal);
    if (failure == HUTCH_FAILURE_STOPPING)
        exit_as_stopped(guest);
    resume_and_exit(guest, failure == HUTCH_FAILURE_IN_USE ? HUTCH_PAUSE_EXIT_BROKEN : 1,
                    hutch__read_string(refusal));
}

/* Reads until a frame of this type arrives on `stream`. A FAIL frame on any stream ends the
 * shim. */
static void await_frame(struct connection *guest, uint32_t stream, enum hutch__frame_type type)
{
    for (;;) {
        struct hutch__reader in = { .next = guest->in.data, .left = guest->in.length };
        struct hutch__frame frame;
        enum hutch__parse parsed = hutch__frame_read(&in, &frame);
        if (parsed == HUTCH_PARSE_MALFORMED)
            resume_and_exit(guest, 1, "the guest's answer is malformed; restart the sandbox");
        if (parsed == HUTCH_PARSE_INCOMPLETE) {
            receive(guest);
            continue;
        }
        if (frame.type == HUTCH_FRAME_FAIL)
            exit_as_refused(guest, &frame.payload);
        hutch__buf_consume(&guest->in, guest->in.length - in.left);
        if (frame.stream == stream && frame.type == type)
            return;
    }
}

static void begin_pause(struct connection *guest)
{
    hutch__hello_write(&guest->out, &(struct hutch__hello){ .min_version = HUTCH_WIRE_VERSION,
                                                            .max_version = HUTCH_WIRE_VERSION,
                                                            .stream_window = HUTCH_WINDOW_MIN });
    queue_request(guest, FREEZE_STREAM, HUTCH_REQUEST_FREEZE);
    send_queued(guest);
    await_frame(guest, FREEZE_STREAM, HUTCH_FRAME_BEGUN);
}

/* Checks that the sandbox stayed paused throughout. The guest answers END with a failure if a
 * process ran during the pause. A guest that is stopping has resumed all processes, and the usage
 * request is sent only to detect that, since such a guest refuses it. */
static void confirm_pause(struct connection *guest)
{
    hutch__frame_write(&guest->out, FREEZE_STREAM, HUTCH_FRAME_END, 0, NULL, 0);
    queue_request(guest, USAGE_STREAM, HUTCH_REQUEST_USAGE);
    send_queued(guest);
    await_frame(guest, USAGE_STREAM, HUTCH_FRAME_DONE);
}

void pause_while_child_runs(int link, int timeout_ms)
{
    struct connection guest = { .fd = link, .timeout_ms = timeout_ms };
    begin_pause(&guest);
    pid_t child = fork();
    if (child == 0) {
        close(link);
        return;
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        resume_and_exit(&guest, 1, strerror(errno));
    if (WIFSIGNALED(status))
        resume_and_exit(&guest, 1, strsignal(WTERMSIG(status)));
    /* A broken pause is reported before the child's status, since files that change during a copy
     * make that copy fail too. */
    confirm_pause(&guest);
    resume_and_exit(&guest, WEXITSTATUS(status), NULL);
}
