/* The exec and file requests each run a job whose input, output and lifetime are tied to the
 * request's stream. The guest does not buffer the output. When the stream has no room, the pipe
 * fills up, and that slows the command down. */
#include <fcntl.h>
#include <sys/timerfd.h>

#include "programs/guest/link/input.h"
#include "programs/guest/process/job.h"
#include "programs/guest/process/stdio.h"
#include "programs/guest/requests/launch_request.h"
#include "programs/guest/requests/table.h"

enum {
    HEAVY_OUTPUT_BYTES = 32 << 10,
    LARGE_PIPE_SIZE = 1 << 20,
    /* See output_pause(). In this time, a command that writes 5 GB/s just fills a large pipe. */
    PAUSE_US = 200,
    PAUSE_EVERY_BYTES = 64 << 10,
};

/* An output copies one of the command's pipes, or its terminal, to the stream. */
struct output {
    struct watch watch;
    struct stream *stream; /* This is NULL if the command has no such output. */
    enum hutch__channel channel;
    bool is_terminal;
    bool tried_to_enlarge;
    bool pipe_is_large;
    struct watch pause_timer; /* It is made for the first pause, and is watched only during one. */
    size_t bytes_since_pause;
    bool command_exited;
    size_t bytes_left; /* After the command has exited, at most this much remains to be sent. */
};

/* Returns how much was sent. A terminal is read and copied, because it cannot be spliced and cannot
 * tell how much it holds. */
static size_t output_send(struct output *output, size_t max_bytes)
{
    if (!output->is_terminal) {
        stream_send_from_pipe(output->stream, output->channel, output->watch.fd, max_bytes);
        return max_bytes;
    }
    char chunk[4096];
    ssize_t got = read(output->watch.fd, chunk, HUTCH_MIN(max_bytes, sizeof(chunk)));
    if (got <= 0)
        return 0;
    stream_send(output->stream, output->channel, chunk, (size_t)got);
    return (size_t)got;
}

/* If each small write of a bulk output were passed on at once, it would wake the guest, the host
 * and the host's reader, which costs more than the bytes do. So the pipe is left alone for a
 * moment, and collects a large frame. Pauses are counted in bytes, so a slow output seldom meets
 * one. */
static void output_pause(struct output *output)
{
    struct watch *timer = &output->pause_timer;
    const struct itimerspec pause = { .it_value.tv_nsec = PAUSE_US * 1000L };
    output->bytes_since_pause = 0;
    if (timer->fd < 0)
        timer->fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (timer->fd < 0 || timerfd_settime(timer->fd, 0, &pause, NULL) < 0)
        return;
    watch_set(&output->watch, 0);
    watch_set(timer, EPOLLIN);
}

/* The timer need not be read, because setting it again clears it. */
static void output_pause_ended(struct watch *timer, uint32_t events)
{
    (void)events;
    struct output *output = HUTCH_CONTAINER(timer, struct output, pause_timer);
    watch_set(timer, 0);
    watch_set(&output->watch, EPOLLIN);
}

static void output_ready(struct watch *watch, uint32_t events)
{
    struct output *output = HUTCH_CONTAINER(watch, struct output, watch);
    size_t waiting = stdio_waiting_bytes(watch->fd, output->is_terminal);
    size_t room = stream_room(output->stream);
    /* The pipe is enlarged only for a command that writes a lot, because the kernel limits the
     * total size of each user's pipes. */
    if (waiting >= HEAVY_OUTPUT_BYTES && !output->tried_to_enlarge) {
        output->tried_to_enlarge = true;
        output->pipe_is_large = fcntl(watch->fd, F_SETPIPE_SZ, LARGE_PIPE_SIZE) >= 0;
    }
    size_t sent = room && waiting ? output_send(output, HUTCH_MIN(waiting, room)) : 0;
    output->bytes_since_pause += sent;
    if (!room || (!sent && (events & EPOLLHUP)))
        watch_set(watch, 0);
    else if (output->pipe_is_large && sent == waiting &&
             output->bytes_since_pause >= PAUSE_EVERY_BYTES)
        output_pause(output);
}

/* Takes over a non-blocking descriptor, or -1 if the command has no such output. */
static void output_open(struct output *output, struct stream *stream, enum hutch__channel channel,
                        int fd)
{
    *output = (struct output){ .watch = { .fd = fd, .ready = output_ready },
                               .pause_timer = { .fd = -1, .ready = output_pause_ended },
                               .stream = fd < 0 ? NULL : stream,
                               .channel = channel };
    watch_set(&output->watch, EPOLLIN);
}

/* The bytes that are in the pipe when the command exits still count as its output. Anything that
 * its children write later is discarded. */
static void output_mark_exit(struct output *output)
{
    watch_set(&output->watch, 0);
    watch_set(&output->pause_timer, 0);
    output->command_exited = true;
    output->bytes_left =
        output->stream ? stdio_waiting_bytes(output->watch.fd, output->is_terminal) : 0;
}

/* Returns true once the command has exited and all of this output has been sent. */
static bool output_resume(struct output *output)
{
    if (!output->command_exited) {
        bool is_paused = output->pause_timer.events != 0;
        if (output->stream && !is_paused)
            watch_set(&output->watch, EPOLLIN);
        return false;
    }
    while (output->bytes_left) {
        size_t room = stream_room(output->stream);
        if (!room)
            return false;
        size_t sent = output_send(output, HUTCH_MIN(output->bytes_left, room));
        output->bytes_left = sent ? output->bytes_left - sent : 0;
    }
    return true;
}

static void output_close(struct output *output)
{
    if (!output->stream)
        return;
    watch_close(&output->pause_timer);
    stdio_close_output(&output->watch);
}

struct command {
    struct launch_request request;
    struct job *job;
    struct input input;
    struct output stdout_output;
    struct output stderr_output;
    struct hutch__exit exit;
    hutch_reason reason; /* This says why a file operation failed. */
};

static struct command *command_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct command, request.stream);
}

static void command_resume(struct stream *stream)
{
    struct command *command = command_of(stream);
    bool stdout_sent = output_resume(&command->stdout_output);
    bool stderr_sent = output_resume(&command->stderr_output);
    if (!stdout_sent || !stderr_sent)
        return;
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    hutch__exit_write(&answer, &command->exit);
    if (command->reason)
        hutch__write_u16(&answer, (uint16_t)command->reason);
    stream_finish(stream, &answer);
}

static void command_ended(void *owner, const struct job_outcome *outcome)
{
    struct command *command = owner;
    command->job = NULL;
    if (outcome->failure) {
        stream_fail_because(&command->request.stream, outcome->failure, outcome->reason,
                            outcome->message);
        return;
    }
    command->exit = outcome->exit;
    command->reason = outcome->reason;
    input_close(&command->input);
    output_mark_exit(&command->stdout_output);
    output_mark_exit(&command->stderr_output);
    command_resume(&command->request.stream);
}

static void command_begun(void *owner)
{
    struct command *command = owner;
    stream_send_begun(&command->request.stream);
}

static void command_start(struct command *command)
{
    struct stream *stream = &command->request.stream;
    int guest_ends[3];
    struct launch launch = launch_request_to_launch(&command->request, guest_ends);
    if (stream->ops == &file_request)
        launch.flags |= LAUNCH_FILE_WORKER;
    input_open(&command->input, stream, guest_ends[LAUNCH_STDIN]);
    output_open(&command->stdout_output, stream, HUTCH_CHANNEL_STDOUT, guest_ends[LAUNCH_STDOUT]);
    output_open(&command->stderr_output, stream, HUTCH_CHANNEL_STDERR, guest_ends[LAUNCH_STDERR]);
    if (launch.flags & HUTCH_EXEC_WIRE_TERMINAL) {
        command->input.ends_with_ctrl_d = true;
        command->input.repeats_ctrl_d = true;
        command->stdout_output.is_terminal = true;
    }
    command->job =
        job_start(&launch, command->request.parameters.timeout_ms, command_ended, command);
    if (!command->job)
        launch_request_fail(&command->request);
    else if (launch.flags & HUTCH_EXEC_WIRE_STDIN)
        job_on_begin(command->job, command_begun);
    else
        input_feed(&command->input, NULL, 0);
}

static void command_open(struct stream *stream, struct hutch__reader *parameters)
{
    launch_request_open(&command_of(stream)->request, parameters);
}

static void command_body(struct stream *stream, const char *bytes, size_t length)
{
    struct command *command = command_of(stream);
    if (launch_request_add_body(&command->request, bytes, length))
        command_start(command);
}

static void command_cancel(struct stream *stream)
{
    struct command *command = command_of(stream);
    if (stream->body_left)
        stream_fail_as_cancelled(stream);
    else if (command->job)
        job_kill(command->job);
}

static void command_input(struct stream *stream, const char *bytes, size_t length)
{
    /* If input is lost for lack of memory, the command must not go on without it. */
    if (!input_feed(&command_of(stream)->input, bytes, length))
        command_cancel(stream);
}

static void command_resize(struct stream *stream, struct hutch__terminal_size size)
{
    struct command *command = command_of(stream);
    command->request.parameters.size = size;
    if (command->stdout_output.is_terminal)
        stdio_resize(command->stdout_output.watch.fd, size);
}

static void command_release(struct stream *stream)
{
    struct command *command = command_of(stream);
    if (command->job)
        job_abandon(command->job);
    hutch__close(&command->request.body_fd);
    input_close(&command->input);
    output_close(&command->stdout_output);
    output_close(&command->stderr_output);
}

#define COMMAND_OPS                                                                                \
    {                                                                                              \
        .size = sizeof(struct command), .delays_shutdown = true, .open = command_open,             \
        .body = command_body, .input = command_input, .resume = command_resume,                    \
        .cancel = command_cancel, .resize = command_resize, .release = command_release             \
    }

const struct request_ops exec_request = COMMAND_OPS;
const struct request_ops file_request = COMMAND_OPS;
