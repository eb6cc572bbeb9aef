/* A client is a link that a host has opened, and a stream is one request on that link. This module
 * passes a stream's frames to the handlers of its kind of request, and sends what they answer. Each
 * kind of request keeps its state in a struct that begins with a struct stream. */
#pragma once

#include "base/list.h"
#include "programs/guest/core/loop.h"
#include "wire/requests.h"

/* A host may send this much on a stream before it needs credit. */
enum { INPUT_WINDOW = 256 << 10 };
/* A stream sends nothing until it has this much room, so that a message which must not be split,
 * such as a struct hutch__gap, always fits. */
enum { SEND_ROOM_MIN = 64 };

struct client {
    struct hutch__node node;
    struct watch reading;
    struct watch writing;
    /* If the link is the stdio of a `guest attach` process, this socket leads to that process. */
    struct watch attach_socket;
    struct hutch__buf in;
    struct hutch__buf out;
    struct hutch__list streams;
    struct hutch__link_window window;
    uint32_t stream_window; /* This is 0 until the host's hello has arrived. */
    bool wants_room;        /* A stream found no room on the link, and waits to be resumed. */
    /* This is the first link to a guest that is init, and comes from the process that started the
     * sandbox. The sandbox stops if this link ends before the host's hello has arrived. */
    bool is_starter;
    bool is_owner; /* The sandbox stops whenever this link ends. */
};

struct stream {
    struct hutch__node node;
    struct client *client;
    const struct request_ops *ops;
    uint32_t id;
    uint32_t body_left;
    size_t send_credit;
    size_t receive_credit;
};

/* Every handler but `open` is optional, and every handler but `release` may end its stream. */
struct request_ops {
    size_t size;           /* The stream is allocated with this size, and zeroed. */
    bool delays_shutdown;  /* A guest that is stopping waits for the answer. */
    bool allows_idle_stop; /* An open request does not keep the sandbox from being idle. */
    bool allowed_when_stopping;
    void (*open)(struct stream *stream, struct hutch__reader *parameters);
    /* A request may have a body, such as a command's argv and environment, which comes before any
     * input. This receives it in pieces. For the last piece, body_left is zero. */
    void (*body)(struct stream *stream, const char *bytes, size_t length);
    /* A length of zero marks the end of the input. */
    void (*input)(struct stream *stream, const char *bytes, size_t length);
    /* This is called when there may be room to send again. */
    void (*resume)(struct stream *stream);
    void (*cancel)(struct stream *stream);
    void (*resize)(struct stream *stream, struct hutch__terminal_size size);
    /* This is called when the stream has ended, or its host has gone. */
    void (*release)(struct stream *stream);
};

/* Returns the handlers for a kind of request, or NULL if the guest does not serve that kind. */
typedef const struct request_ops *(*find_request_fn)(unsigned kind);

/* Returns how much DATA the link can take now: at least SEND_ROOM_MIN, or zero. */
size_t client_room(struct client *client);
/* Writes what is queued, without blocking. Returns true if nothing is left. */
bool client_flush(struct client *client);

/* Handles a frame that names a stream. Returns false if the frame breaks the protocol. */
bool stream_receive(struct client *client, struct hutch__frame *frame,
                    find_request_fn find_request);

/* Returns how much output may be sent now: at least SEND_ROOM_MIN, or zero. After a zero, `resume`
 * is called once there is room again. */
size_t stream_room(struct stream *stream);
/* `length` must not exceed stream_room(). */
void stream_send(struct stream *stream, enum hutch__channel channel, const void *bytes,
                 size_t length);
/* Sends `length` bytes that are waiting in a pipe. `length` must not exceed stream_room(). */
void stream_send_from_pipe(struct stream *stream, enum hutch__channel channel, int fd,
                           size_t length);
/* Tells the host that no more output follows. */
void stream_end_output(struct stream *stream);
/* Lets the host send `length` more bytes. */
void stream_grant_credit(struct stream *stream, size_t length);
/* Tells the host that the request has been accepted, so the host may now send input that it could
 * not send again on a retry. */
void stream_send_begun(struct stream *stream);

/* Each of the remaining functions frees the stream. `answer` may be NULL. */
void stream_finish(struct stream *stream, const struct hutch__buf *answer);
void stream_fail(struct stream *stream, enum hutch__failure failure, const char *format, ...)
    HUTCH_PRINTF(3, 4);
void stream_fail_because(struct stream *stream, enum hutch__failure failure, hutch_reason reason,
                         const char *message);
/* Refuses an option or an action that only a newer guest has. */
void stream_fail_as_unsupported(struct stream *stream);
void stream_fail_as_cancelled(struct stream *stream);
void stream_free(struct stream *stream);
