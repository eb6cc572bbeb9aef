#include "programs/guest/link/stream.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "programs/guest/core/guest.h"
#include "programs/guest/core/idle.h"

/* For fewer bytes than this, a copy costs less than the extra system call of a splice. */
enum { SPLICE_MIN = 16 << 10 };
/* Streams send no more output while this much is queued on their link. */
enum { QUEUE_HIGH_WATER = 16 << 10 };

static const char unsupported_message[] =
    "the sandbox runs an older guest that lacks this request or one of "
    "its options; stop the sandbox and start it again";

bool client_flush(struct client *client)
{
    if (client->out.failed)
        return false;
    if (client->out.length) {
        /* A failed write is ignored, because a dead host shows as end of file on the next read. */
        ssize_t written = write(client->writing.fd, client->out.data, client->out.length);
        hutch__buf_consume(&client->out, written > 0 ? (size_t)written : 0);
    }
    return !client->out.length;
}

size_t client_room(struct client *client)
{
    size_t room =
        client->out.length >= QUEUE_HIGH_WATER ? 0 : hutch__link_window_room(&client->window);
    if (room < SEND_ROOM_MIN) {
        client->wants_room = true;
        return 0;
    }
    return HUTCH_MIN(room, HUTCH_PAYLOAD_MAX);
}

/* Returns true, because a refused request does not break the protocol. */
static bool refuse_open(struct client *client, uint32_t id, enum hutch__failure failure,
                        const char *why)
{
    hutch__frame_write_fail(&client->out, id, failure, HUTCH_REASON_NONE, why);
    return true;
}

static bool stream_open(struct client *client, struct hutch__frame *frame,
                        find_request_fn find_request)
{
    uint16_t kind = hutch__read_u16(&frame->payload);
    uint32_t body_length = hutch__read_u32(&frame->payload);
    if (frame->payload.failed)
        return false;
    const struct request_ops *ops = find_request(kind);
    uint32_t id = frame->stream;
    if (!ops || (body_length && !ops->body))
        return refuse_open(client, id, HUTCH_FAILURE_UNSUPPORTED, unsupported_message);
    if (guest.is_stopping && !ops->allowed_when_stopping)
        return refuse_open(client, id, HUTCH_FAILURE_STOPPING, "the sandbox is stopping");
    if (body_length > HUTCH_BODY_MAX)
        return refuse_open(client, id, HUTCH_FAILURE_LIMIT, "the request is larger than 20 MiB");
    if (client->streams.count >= HUTCH_STREAMS_MAX)
        return refuse_open(client, id, HUTCH_FAILURE_LIMIT,
                           "1024 calls are under way on this link; wait for one to end");
    struct stream *stream = calloc(1, ops->size);
    if (!stream)
        return refuse_open(client, id, HUTCH_FAILURE_LIMIT, "the sandbox is out of memory");
    *stream = (struct stream){ .client = client,
                               .ops = ops,
                               .id = id,
                               .body_left = body_length,
                               .send_credit = client->stream_window,
                               .receive_credit = INPUT_WINDOW };
    hutch__list_add(&client->streams, &stream->node);
    if (!ops->allows_idle_stop)
        idle_hold();
    ops->open(stream, &frame->payload);
    return true;
}

static bool receive_data(struct stream *stream, const struct hutch__frame *frame)
{
    size_t length = frame->payload.left;
    if (!length || length > stream->receive_credit)
        return false;
    stream->receive_credit -= length;
    if (frame->channel == HUTCH_CHANNEL_BODY && length <= stream->body_left) {
        stream->body_left -= (uint32_t)length;
        /* Credit is given only once half of the window is used, so that a small body does not cost
         * an extra frame and a wake-up of the host. */
        if (stream->receive_credit < INPUT_WINDOW / 2)
            stream_grant_credit(stream, INPUT_WINDOW - stream->receive_credit);
        stream->ops->body(stream, frame->payload.next, length);
        return true;
    }
    if (frame->channel != HUTCH_CHANNEL_INPUT || stream->body_left || !stream->ops->input)
        return false;
    stream->ops->input(stream, frame->payload.next, length);
    return true;
}

static bool receive_credit(struct stream *stream, struct hutch__frame *frame)
{
    stream->send_credit += hutch__read_u32(&frame->payload);
    if (frame->payload.failed || stream->send_credit > stream->client->stream_window)
        return false;
    if (stream->ops->resume)
        stream->ops->resume(stream);
    return true;
}

static struct stream *find_stream(struct client *client, uint32_t id)
{
    LIST_EACH(stream, stream, &client->streams) {
        if (stream->id == id)
            return stream;
    }
    return NULL;
}

bool stream_receive(struct client *client, struct hutch__frame *frame, find_request_fn find_request)
{
    struct stream *stream = find_stream(client, frame->stream);
    if (frame->type == HUTCH_FRAME_OPEN)
        return !stream && stream_open(client, frame, find_request);
    /* The host may not yet have seen that the stream ended. */
    if (!stream)
        return true;
    switch (frame->type) {
    case HUTCH_FRAME_DATA:
        return receive_data(stream, frame);
    case HUTCH_FRAME_CREDIT:
        return receive_credit(stream, frame);
    case HUTCH_FRAME_END:
        if (stream->ops->input)
            stream->ops->input(stream, NULL, 0);
        return true;
    case HUTCH_FRAME_CANCEL:
        if (stream->ops->cancel)
            stream->ops->cancel(stream);
        return true;
    case HUTCH_FRAME_RESIZE: {
        struct hutch__terminal_size size = hutch__terminal_size_read(&frame->payload);
        if (stream->ops->resize && !frame->payload.failed)
            stream->ops->resize(stream, size);
        return !frame->payload.failed;
    }
    case HUTCH_FRAME_DROP:
        stream_free(stream);
        return true;
    default:
        return true;
    }
}

size_t stream_room(struct stream *stream)
{
    size_t room = stream->send_credit < SEND_ROOM_MIN ? 0 : client_room(stream->client);
    return HUTCH_MIN(room, stream->send_credit);
}

static void write_data_header(struct stream *stream, enum hutch__channel channel, size_t length)
{
    struct client *client = stream->client;
    stream->send_credit -= length;
    hutch__link_window_send(&client->window, length);
    hutch__frame_write_header(&client->out, stream->id, HUTCH_FRAME_DATA, (uint8_t)channel, length);
}

void stream_send(struct stream *stream, enum hutch__channel channel, const void *bytes,
                 size_t length)
{
    write_data_header(stream, channel, length);
    hutch__buf_append(&stream->client->out, bytes, length);
}

void stream_end_output(struct stream *stream)
{
    hutch__frame_write(&stream->client->out, stream->id, HUTCH_FRAME_END, 0, NULL, 0);
}

void stream_send_from_pipe(struct stream *stream, enum hutch__channel channel, int fd,
                           size_t length)
{
    struct client *client = stream->client;
    write_data_header(stream, channel, length);
    if (length >= SPLICE_MIN && client_flush(client)) {
        ssize_t moved = splice(fd, NULL, client->writing.fd, NULL, length, SPLICE_F_NONBLOCK);
        length -= moved > 0 ? (size_t)moved : 0;
    }
    char *room = length ? hutch__buf_reserve(&client->out, length) : NULL;
    if (!room)
        return;
    ssize_t got = read(fd, room, length);
    /* The bytes were in the pipe, so the read is short only if a command has taken them, by opening
     * the pipe through /proc. The header has been written, so the frame is padded. */
    size_t filled = got > 0 ? (size_t)got : 0;
    memset(room + filled, 0, length - filled);
    hutch__buf_commit(&client->out, length);
}

void stream_grant_credit(struct stream *stream, size_t length)
{
    stream->receive_credit += length;
    hutch__frame_write_credit(&stream->client->out, stream->id, (uint32_t)length);
}

void stream_send_begun(struct stream *stream)
{
    hutch__frame_write(&stream->client->out, stream->id, HUTCH_FRAME_BEGUN, 0, NULL, 0);
}

void stream_finish(struct stream *stream, const struct hutch__buf *answer)
{
    hutch__frame_write(&stream->client->out, stream->id, HUTCH_FRAME_DONE, 0,
                       answer ? answer->data : NULL, answer ? answer->length : 0);
    /* The answer goes out first, so that the host does not wait for the cleanup. */
    client_flush(stream->client);
    stream_free(stream);
}

void stream_fail(struct stream *stream, enum hutch__failure failure, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    stream_fail_because(stream, failure, HUTCH_REASON_NONE, message);
}

void stream_fail_because(struct stream *stream, enum hutch__failure failure, hutch_reason reason,
                         const char *message)
{
    hutch__frame_write_fail(&stream->client->out, stream->id, failure, reason, message);
    stream_free(stream);
}

void stream_fail_as_unsupported(struct stream *stream)
{
    stream_fail(stream, HUTCH_FAILURE_UNSUPPORTED, "%s", unsupported_message);
}

void stream_fail_as_cancelled(struct stream *stream)
{
    stream_fail(stream, HUTCH_FAILURE_CANCELLED, "cancelled");
}

void stream_free(struct stream *stream)
{
    if (stream->ops->release)
        stream->ops->release(stream);
    if (!stream->ops->allows_idle_stop)
        idle_release();
    hutch__list_remove(&stream->client->streams, &stream->node);
    free(stream);
}
