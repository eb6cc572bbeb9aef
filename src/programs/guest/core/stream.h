/* A stream is one request on a link. Each kind of request is a table of handlers, and keeps its
 * state in a struct that begins with a struct stream. */
#pragma once

#include "base/list.h"
#include "wire/requests.h"

/* What a host may send on a stream before it needs credit. */
enum { INPUT_WINDOW = 256 << 10 };
/* Enough for a notice that must not be split. */
enum { ROOM_MIN = 64 };

struct stream {
    struct hutch__node node;
    struct client *client;
    const struct request_ops *ops;
    uint32_t id;
    uint32_t body_left;
    size_t send_credit;
    size_t receive_credit;
};

/* All but `open` are optional. Any handler but `release` may end its stream. */
struct request_ops {
    size_t size;
    bool is_awaited; /* a stop waits for its answer */
    bool is_passive; /* it does not keep the sandbox awake */
    void (*open)(struct stream *stream, struct hutch__reader *parameters);
    /* body_left is zero for the last piece. */
    void (*body)(struct stream *stream, const char *bytes, size_t length);
    /* A length of zero is the end of input. */
    void (*input)(struct stream *stream, const char *bytes, size_t length);
    /* There may be room to send again. */
    void (*resume)(struct stream *stream);
    void (*cancel)(struct stream *stream);
    void (*resize)(struct stream *stream, struct hutch__size size);
    /* The stream has ended, or its host has gone. */
    void (*release)(struct stream *stream);
};

/* Handles a frame that names a stream. False if it breaks the protocol. */
bool stream_receive(struct client *client, struct hutch__frame *frame);
uint64_t stream_features(void);

/* How much output may be sent now: at least ROOM_MIN, or zero, after which `resume` is called. */
size_t stream_room(struct stream *stream);
/* No more than the room. */
void stream_send(struct stream *stream, enum hutch__channel channel, const void *bytes,
                 size_t length);
/* Tells the host that no more output follows. */
void stream_end_output(struct stream *stream);
/* Sends `length` bytes, no more than the room, that are waiting in a pipe. */
void stream_send_from_pipe(struct stream *stream, enum hutch__channel channel, int fd,
                           size_t length);
/* Lets the host send `length` more bytes. */
void stream_grant(struct stream *stream, size_t length);
/* Tells the host that the request will not be refused, so input that cannot be repeated is safe. */
void stream_announce(struct stream *stream);

/* These free the stream. `answer` may be NULL. */
void stream_finish(struct stream *stream, const struct hutch__buf *answer);
void stream_fail(struct stream *stream, enum hutch__failure failure, const char *format, ...)
    HUTCH_PRINTF(3, 4);
void stream_fail_because(struct stream *stream, enum hutch__failure failure, hutch_reason reason,
                         const char *message);
/* For an option or an action that only a newer guest has. */
void stream_fail_as_older(struct stream *stream);
void stream_fail_as_cancelled(struct stream *stream);
void stream_free(struct stream *stream);
