/* The link's frames and the messages that every stream uses. docs/protocol.md is the
 * specification. Numbers here are on the wire: add to them, never change them. */
#pragma once

#include "hutch.h"
#include "wire/fields.h"

enum {
    HUTCH_WIRE_VERSION = 1,
    HUTCH_FRAME_HEADER_SIZE = 12,
    HUTCH_PAYLOAD_MAX = 256 << 10,
    HUTCH_BODY_MAX = 20 << 20,
    HUTCH_WINDOW_MIN = 4 << 10,
    HUTCH_WINDOW_MAX = 16 << 20,
    HUTCH_STREAMS_MAX = 1024,
    /* Each DATA frame counts this many bytes against the link window (see below) on top of its
     * payload, because the kernel's socket buffers also have an overhead for each write. */
    HUTCH_FRAME_CHARGE = 512,
};

enum hutch__frame_type {
    HUTCH_FRAME_HELLO = 1,
    HUTCH_FRAME_PING,
    HUTCH_FRAME_PONG,
    HUTCH_FRAME_OPEN,
    HUTCH_FRAME_DATA,
    HUTCH_FRAME_END,
    HUTCH_FRAME_CREDIT,
    HUTCH_FRAME_CANCEL,
    HUTCH_FRAME_DONE,
    HUTCH_FRAME_FAIL,
    HUTCH_FRAME_DROP,
    HUTCH_FRAME_BEGUN,
    HUTCH_FRAME_RESIZE,
    /* The sandbox is stopping because it is idle. If the guest has sent no frame in answer to a
     * request, that request had no effect. */
    HUTCH_FRAME_GOODBYE,
};

enum hutch__channel {
    HUTCH_CHANNEL_INPUT,
    HUTCH_CHANNEL_STDOUT,
    HUTCH_CHANNEL_STDERR,
    HUTCH_CHANNEL_BODY,
    HUTCH_CHANNEL_GAP, /* The frame holds one whole struct hutch__gap. */
};

/* These codes say why a request failed. The guest sends one in each FAIL frame. */
enum hutch__failure {
    HUTCH_FAILURE_INTERNAL = 1,
    HUTCH_FAILURE_UNSUPPORTED,
    HUTCH_FAILURE_INVALID,
    HUTCH_FAILURE_LIMIT,
    HUTCH_FAILURE_NO_SHELL,
    HUTCH_FAILURE_STOPPING,
    HUTCH_FAILURE_CANCELLED,
    HUTCH_FAILURE_NOT_FOUND,
    HUTCH_FAILURE_DENIED,
    HUTCH_FAILURE_EXISTS,
    HUTCH_FAILURE_NO_SPACE,
    HUTCH_FAILURE_CLOSED,
    HUTCH_FAILURE_REFUSED,
    HUTCH_FAILURE_IN_USE,
    HUTCH_FAILURE_SYSTEM,
    HUTCH_FAILURE_CONFLICT,
};

/* Returns the hutch_reason that goes with a file operation's errno value, or HUTCH_REASON_NONE. */
hutch_reason hutch__reason_from_errno(int errno_value);
/* Reads the optional reason at the end of a message. The result is HUTCH_REASON_NONE if the guest
 * sent no reason, or sent one that guests are not allowed to give. */
hutch_reason hutch__reason_read(struct hutch__reader *in);

struct hutch__frame {
    uint32_t stream; /* Stream 0 is the link itself. */
    uint8_t type;
    uint8_t channel;
    struct hutch__reader payload;
};

enum hutch__parse {
    HUTCH_PARSE_MALFORMED = -1,
    HUTCH_PARSE_INCOMPLETE,
    HUTCH_PARSE_OK,
};

/* Takes the next whole frame off `in`. The payload points into the same bytes. */
enum hutch__parse hutch__frame_read(struct hutch__reader *in, struct hutch__frame *frame);
/* Takes only the header, and returns the length that it claims for the payload, unchecked. */
uint32_t hutch__frame_read_header(struct hutch__reader *in, struct hutch__frame *frame);
/* Writes only the header. The caller must then append `length` bytes of payload. */
void hutch__frame_write_header(struct hutch__buf *out, uint32_t stream, enum hutch__frame_type type,
                               uint8_t channel, size_t length);
void hutch__frame_write(struct hutch__buf *out, uint32_t stream, enum hutch__frame_type type,
                        uint8_t channel, const void *payload, size_t length);
void hutch__frame_write_credit(struct hutch__buf *out, uint32_t stream, uint32_t bytes);
void hutch__frame_write_fail(struct hutch__buf *out, uint32_t stream, enum hutch__failure failure,
                             hutch_reason reason, const char *message);

struct hutch__hello {
    uint16_t min_version;
    uint16_t max_version;
    /* Bit N says that the sender serves requests of kind N. The protocol requires this field, but
     * the library does not read it, because a guest answers an unknown kind with "unsupported". */
    uint64_t request_kinds;
    uint32_t stream_window; /* The sender accepts this much on a stream before it gives credit. */
    uint32_t link_window;   /* This limits all streams together, each way. 0 is no limit. */
    uint64_t guest_id;      /* This changes when the guest is restarted. */
    uint64_t boot_id;       /* This differs for each start of the container. */
};

void hutch__hello_write(struct hutch__buf *out, const struct hutch__hello *hello);
bool hutch__hello_read(const struct hutch__frame *frame, struct hutch__hello *hello);
bool hutch__hello_shares_version(const struct hutch__hello *hello);

/* A link window limits the DATA in flight on the whole link. It keeps the pipes of a relay (the
 * engine's `exec` process) from filling up, which could block the relay in both directions. */
struct hutch__link_window {
    uint32_t size;     /* A size of 0 is no limit. */
    uint32_t sent;     /* The peer has not yet credited this many bytes. */
    uint32_t received; /* We have not yet credited this many bytes. */
};

/* Returns the largest payload that the next DATA frame may have. */
size_t hutch__link_window_room(const struct hutch__link_window *window);
/* Counts a DATA frame that was sent with `length` bytes of payload. */
void hutch__link_window_send(struct hutch__link_window *window, size_t length);
/* Counts a DATA frame that was received. Once a quarter of the window is used, this appends a
 * CREDIT frame to `out`. */
void hutch__link_window_receive(struct hutch__link_window *window, size_t length,
                                struct hutch__buf *out);
/* Returns false if the peer credits more than was sent. */
bool hutch__link_window_credit(struct hutch__link_window *window, uint32_t length);
