/* The process I/O request lets one client read a background process's output, write to its stdin,
 * or both. */
#include <fcntl.h>
#include <inttypes.h>

#include "programs/guest/background/background.h"
#include "programs/guest/link/input.h"
#include "programs/guest/process/stdio.h"
#include "programs/guest/requests/table.h"

/* A cursor is the request's position in one output. */
struct cursor {
    uint64_t next;  /* The host has been sent, or told that it missed, everything before this. */
    uint64_t first; /* Bytes before this are reported as a gap. */
    uint64_t last;  /* Nothing is sent from here on. */
};

struct process_io {
    struct stream stream;
    struct watcher watcher;
    uint32_t flags;
    struct cursor cursors[2];
    size_t next_output; /* Outputs take turns, so that a flood on one cannot starve the other. */
    struct input input;
};

static struct process_io *process_io_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct process_io, stream);
}

/* Returns whether this request is the reader that a lossless process waits for. */
static bool is_spawner(const struct process_io *io)
{
    return io->flags & HUTCH_PROCESS_IO_SPAWNER &&
           io->watcher.process->spawner == io->stream.client;
}

static uint64_t unsent_bytes(const struct process_io *io, size_t index)
{
    uint32_t wanted_flag = index == 0 ? HUTCH_PROCESS_IO_STDOUT : HUTCH_PROCESS_IO_STDERR;
    if (!(io->flags & wanted_flag))
        return 0;
    const struct cursor *cursor = &io->cursors[index];
    uint64_t last = HUTCH_MIN(cursor->last, io->watcher.process->outputs[index].log.end);
    return last - cursor->next;
}

/* Sends the next piece of stdout (`index` 0) or stderr (1), or a struct hutch__gap if the log has
 * dropped those bytes. */
static void send_one_frame(struct process_io *io, size_t index, size_t room)
{
    struct cursor *cursor = &io->cursors[index];
    struct logged_output *output = &io->watcher.process->outputs[index];
    uint8_t channel = (uint8_t)(HUTCH_CHANNEL_STDOUT + index);
    uint64_t unsent = unsent_bytes(io, index);
    if (io->flags & HUTCH_PROCESS_IO_AT_END)
        cursor->first = log_oldest(&output->log);
    uint64_t first = cursor->first > output->log.start ? cursor->first : output->log.start;
    if (cursor->next < first) {
        struct hutch__gap gap = { .channel = channel,
                                  .length = HUTCH_MIN(first - cursor->next, unsent) };
        HUTCH_AUTO_BUF struct hutch__buf notice = { 0 };
        hutch__gap_write(&notice, &gap);
        stream_send(&io->stream, HUTCH_CHANNEL_GAP, notice.data, notice.length);
        cursor->next += gap.length;
    } else {
        size_t length = HUTCH_MIN(unsent, room);
        const char *bytes = log_peek(&output->log, cursor->next, &length);
        stream_send(&io->stream, channel, bytes, length);
        cursor->next += length;
    }
    if (is_spawner(io))
        background_mark_sent(output, cursor->next);
}

/* Returns true once all of the output so far has been sent. */
static bool send_output(struct process_io *io)
{
    while (unsent_bytes(io, 0) || unsent_bytes(io, 1)) {
        size_t room = stream_room(&io->stream);
        if (!room)
            return false;
        if (!unsent_bytes(io, io->next_output))
            io->next_output = 1 - io->next_output;
        send_one_frame(io, io->next_output, room);
        io->next_output = 1 - io->next_output;
    }
    return true;
}

static void fail_as_closed(struct process_io *io)
{
    const struct background *process = io->watcher.process;
    stream_fail(&io->stream, HUTCH_FAILURE_CLOSED,
                "process %" PRIu64 " %s, so it takes no input; spawn another", process->id,
                process->running ? "has its stdin closed" : "has ended");
}

static void close_input(struct process_io *io)
{
    if (io->input.stream)
        io->watcher.process->mid_line = io->input.mid_line;
    input_close(&io->input);
}

/* If the process takes no more input, a request that follows the output carries on without its
 * input. Any other request that writes fails, because writing was its purpose. */
static void process_io_resume(struct stream *stream)
{
    struct process_io *io = process_io_of(stream);
    bool running = io->watcher.process->running;
    bool follows = io->flags & HUTCH_PROCESS_IO_FOLLOW;
    bool writes = io->input.stream;
    if (running && io->flags & HUTCH_PROCESS_IO_AT_END)
        return;
    if (!running || (follows && io->watcher.process->stdin_fd < 0))
        close_input(io);
    if (writes && !running && !follows) {
        fail_as_closed(io);
        return;
    }
    bool more_may_come = follows ? running : writes;
    if (send_output(io) && !more_may_come)
        background_answer(&io->watcher);
}

static void input_closed(struct stream *stream, bool complete)
{
    struct process_io *io = process_io_of(stream);
    struct background *process = io->watcher.process;
    process->mid_line = io->input.mid_line;
    if (complete && io->flags & HUTCH_PROCESS_IO_CLOSE && !process->has_terminal)
        background_close_stdin(process);
    else if (!complete && !(io->flags & HUTCH_PROCESS_IO_FOLLOW))
        fail_as_closed(io);
    else
        process_io_resume(stream);
}

/* Each writer has a descriptor of its own, so one writer's close never cuts another's write short.
 * If this returns false, it has failed the stream. */
static bool open_input(struct process_io *io)
{
    const struct background *process = io->watcher.process;
    if (process->stdin_fd < 0) {
        bool follows = io->flags & HUTCH_PROCESS_IO_FOLLOW;
        if (!follows)
            fail_as_closed(io);
        return follows;
    }
    int fd = fcntl(process->stdin_fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        stream_fail(&io->stream, HUTCH_FAILURE_LIMIT,
                    "the sandbox has too many open files; end some of its processes");
        return false;
    }
    input_open(&io->input, &io->stream, fd);
    io->input.closed = input_closed;
    io->input.ends_with_ctrl_d = process->has_terminal && io->flags & HUTCH_PROCESS_IO_CLOSE;
    io->input.repeats_ctrl_d = io->flags & HUTCH_PROCESS_IO_FOLLOW;
    io->input.mid_line = process->mid_line;
    stream_send_begun(&io->stream);
    return true;
}

static void process_io_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct process_io *io = process_io_of(stream);
    struct hutch__process_io request;
    if (!hutch__process_io_read(parameters, &request) ||
        request.flags & ~(uint32_t)HUTCH_PROCESS_IO_KNOWN) {
        stream_fail_as_unsupported(stream);
        return;
    }
    if (!background_watch(&io->watcher, stream, request.id))
        return;
    io->flags = request.flags;
    for (size_t i = 0; i < HUTCH_COUNT(io->cursors); i++) {
        const struct log *log = &io->watcher.process->outputs[i].log;
        if (request.offsets[i] > log->end) {
            stream_fail(stream, HUTCH_FAILURE_INVALID,
                        "the offset is past the %" PRIu64 " bytes that process %" PRIu64
                        " has written to %s; give a smaller one",
                        log->end, request.id, i ? "stderr" : "stdout");
            return;
        }
        io->cursors[i] =
            (struct cursor){ .next = request.offsets[i],
                             .first = is_spawner(io) ? 0 : log_oldest(log),
                             .last = request.flags & HUTCH_PROCESS_IO_FOLLOW ? NEVER : log->end };
        if (is_spawner(io))
            background_mark_sent(&io->watcher.process->outputs[i], request.offsets[i]);
    }
    if (!(request.flags & HUTCH_PROCESS_IO_INPUT) || open_input(io))
        process_io_resume(stream);
}

static void process_io_input(struct stream *stream, const char *bytes, size_t length)
{
    if (!input_feed(&process_io_of(stream)->input, bytes, length))
        stream_fail(stream, HUTCH_FAILURE_LIMIT, "the sandbox is out of memory");
}

static void process_io_resize(struct stream *stream, struct hutch__terminal_size size)
{
    const struct background *process = process_io_of(stream)->watcher.process;
    if (process->has_terminal)
        stdio_resize(process->stdin_fd, size);
}

static void process_io_release(struct stream *stream)
{
    close_input(process_io_of(stream));
    background_unwatch(&process_io_of(stream)->watcher);
}

const struct request_ops process_io_request = {
    .size = sizeof(struct process_io),
    .delays_shutdown = true,
    .open = process_io_open,
    .input = process_io_input,
    .resume = process_io_resume,
    .cancel = stream_fail_as_cancelled,
    .resize = process_io_resize,
    .release = process_io_release,
};
