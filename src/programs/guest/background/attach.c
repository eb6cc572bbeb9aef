/* The attach request: one client's reading of a process's output, its writing to stdin, or both. */
#include <fcntl.h>
#include <inttypes.h>

#include "programs/guest/background/process.h"
#include "programs/guest/background/requests.h"
#include "programs/guest/process/stdio.h"
#include "programs/guest/requests/input.h"

struct cursor {
    uint64_t next; /* the host has had, or been told that it missed, everything before this */
    uint64_t first;
    uint64_t last;
};

struct attachment {
    struct stream stream;
    struct watcher watcher;
    uint32_t flags;
    struct cursor cursors[2];
    size_t turn; /* so that a flood on one output cannot starve the other */
    struct input input;
};

static struct attachment *attachment_of(struct stream *stream)
{
    return HUTCH_CONTAINER(stream, struct attachment, stream);
}

static bool is_spawner(const struct attachment *attachment)
{
    return attachment->flags & HUTCH_ATTACH_SPAWNER &&
           attachment->watcher.process->spawner == attachment->stream.client;
}

static uint64_t unsent_bytes(const struct attachment *attachment, size_t index)
{
    const struct cursor *cursor = &attachment->cursors[index];
    uint64_t last = HUTCH_MIN(cursor->last, attachment->watcher.process->taps[index].log.end);
    return attachment->flags & (uint32_t)HUTCH_ATTACH_STDOUT << index ? last - cursor->next : 0;
}

static void send_one_frame(struct attachment *attachment, size_t index, size_t room)
{
    struct cursor *cursor = &attachment->cursors[index];
    struct tap *tap = &attachment->watcher.process->taps[index];
    uint8_t channel = (uint8_t)(HUTCH_CHANNEL_STDOUT + index);
    uint64_t unsent = unsent_bytes(attachment, index);
    if (attachment->flags & HUTCH_ATTACH_AT_END)
        cursor->first = log_oldest(&tap->log);
    uint64_t first = cursor->first > tap->log.start ? cursor->first : tap->log.start;
    if (cursor->next < first) {
        struct hutch__gap gap = { channel, HUTCH_MIN(first - cursor->next, unsent) };
        HUTCH_AUTO_BUF struct hutch__buf notice = { 0 };
        hutch__gap_write(&notice, &gap);
        stream_send(&attachment->stream, HUTCH_CHANNEL_GAP, notice.data, notice.length);
        cursor->next += gap.length;
    } else {
        size_t length = HUTCH_MIN(unsent, room);
        const char *bytes = log_peek(&tap->log, cursor->next, &length);
        stream_send(&attachment->stream, channel, bytes, length);
        cursor->next += length;
    }
    if (is_spawner(attachment))
        background_hold(tap, cursor->next);
}

/* True once all that there is has been sent. */
static bool send_output(struct attachment *attachment)
{
    while (unsent_bytes(attachment, 0) || unsent_bytes(attachment, 1)) {
        size_t room = stream_room(&attachment->stream);
        if (!room)
            return false;
        if (!unsent_bytes(attachment, attachment->turn))
            attachment->turn = !attachment->turn;
        send_one_frame(attachment, attachment->turn, room);
        attachment->turn = !attachment->turn;
    }
    return true;
}

static void fail_closed(struct attachment *attachment)
{
    const struct background *process = attachment->watcher.process;
    stream_fail(&attachment->stream, HUTCH_FAILURE_CLOSED,
                "process %" PRIu64 " %s, so it takes no input; spawn another", process->id,
                process->running ? "has its stdin closed" : "has ended");
}

static void close_input(struct attachment *attachment)
{
    if (attachment->input.stream)
        attachment->watcher.process->mid_line = attachment->input.mid_line;
    input_close(&attachment->input);
}

/* One that follows goes on when its input is not wanted; for another, the input is the point. */
static void attach_resume(struct stream *stream)
{
    struct attachment *attachment = attachment_of(stream);
    bool running = attachment->watcher.process->running;
    bool follows = attachment->flags & HUTCH_ATTACH_FOLLOW;
    bool writes = attachment->input.stream;
    if (running && attachment->flags & HUTCH_ATTACH_AT_END)
        return;
    if (!running || (follows && attachment->watcher.process->stdin_fd < 0))
        close_input(attachment);
    if (writes && !running && !follows)
        fail_closed(attachment);
    else if (send_output(attachment) && (follows ? !running : !writes))
        background_answer(&attachment->watcher);
}

static void input_closed(struct stream *stream, bool whole)
{
    struct attachment *attachment = attachment_of(stream);
    struct background *process = attachment->watcher.process;
    process->mid_line = attachment->input.mid_line;
    if (whole && attachment->flags & HUTCH_ATTACH_CLOSE && !process->has_terminal)
        background_close_stdin(process);
    else if (!whole && !(attachment->flags & HUTCH_ATTACH_FOLLOW))
        fail_closed(attachment);
    else
        attach_resume(stream);
}

/* Each writer has a descriptor of its own, so a close never cuts another's write short. */
static bool open_input(struct attachment *attachment)
{
    const struct background *process = attachment->watcher.process;
    if (process->stdin_fd < 0) {
        bool follows = attachment->flags & HUTCH_ATTACH_FOLLOW;
        if (!follows)
            fail_closed(attachment);
        return follows;
    }
    int fd = fcntl(process->stdin_fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        stream_fail(&attachment->stream, HUTCH_FAILURE_LIMIT,
                    "the sandbox has too many open files; end some of its processes");
        return false;
    }
    input_open(&attachment->input, &attachment->stream, fd);
    attachment->input.closed = input_closed;
    attachment->input.types_end = process->has_terminal && attachment->flags & HUTCH_ATTACH_CLOSE;
    attachment->input.repeats_end = attachment->flags & HUTCH_ATTACH_FOLLOW;
    attachment->input.mid_line = process->mid_line;
    stream_announce(&attachment->stream);
    return true;
}

static void attach_open(struct stream *stream, struct hutch__reader *parameters)
{
    struct attachment *attachment = attachment_of(stream);
    struct hutch__attach attach;
    if (!hutch__attach_read(parameters, &attach) || attach.flags & ~(uint32_t)HUTCH_ATTACH_KNOWN) {
        stream_fail_as_older(stream);
        return;
    }
    if (!background_watch(&attachment->watcher, stream, attach.id))
        return;
    attachment->flags = attach.flags;
    for (size_t i = 0; i < HUTCH_COUNT(attachment->cursors); i++) {
        const struct log *log = &attachment->watcher.process->taps[i].log;
        if (attach.offsets[i] > log->end) {
            stream_fail(stream, HUTCH_FAILURE_INVALID,
                        "the offset is past the %" PRIu64 " bytes that process %" PRIu64
                        " has written to %s; give a smaller one",
                        log->end, attach.id, i ? "stderr" : "stdout");
            return;
        }
        attachment->cursors[i] =
            (struct cursor){ .next = attach.offsets[i],
                             .first = is_spawner(attachment) ? 0 : log_oldest(log),
                             .last = attach.flags & HUTCH_ATTACH_FOLLOW ? NEVER : log->end };
        if (is_spawner(attachment))
            background_hold(&attachment->watcher.process->taps[i], attach.offsets[i]);
    }
    if (!(attach.flags & HUTCH_ATTACH_INPUT) || open_input(attachment))
        attach_resume(stream);
}

static void attach_input(struct stream *stream, const char *bytes, size_t length)
{
    if (!input_feed(&attachment_of(stream)->input, bytes, length))
        stream_fail(stream, HUTCH_FAILURE_LIMIT, "the sandbox is out of memory");
}

static void attach_resize(struct stream *stream, struct hutch__size size)
{
    const struct background *process = attachment_of(stream)->watcher.process;
    if (process->has_terminal)
        stdio_resize(process->stdin_fd, size);
}

static void attach_release(struct stream *stream)
{
    close_input(attachment_of(stream));
    background_unwatch(&attachment_of(stream)->watcher);
}

const struct request_ops attach_request = {
    .size = sizeof(struct attachment),
    .is_awaited = true,
    .open = attach_open,
    .input = attach_input,
    .resume = attach_resume,
    .cancel = stream_fail_as_cancelled,
    .resize = attach_resize,
    .release = attach_release,
};
