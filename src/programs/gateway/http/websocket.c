#include "programs/gateway/http/websocket.h"

enum { FINAL = 0x80, IS_CONTROL = 0x08, MASKED = 0x80, LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES };
enum { CONTROL_MAX_BYTES = 125 };
/* A frame's header states its length, which scrubbing can change. So a larger frame is passed on as
 * fragments of this size, which the protocol allows. */
enum { FRAGMENT_BYTES = 64 << 10 };

/* Consumes a frame's header if all of it has arrived. */
static void read_header(struct websocket *socket, struct hutch__buf *in)
{
    const uint8_t *bytes = (const uint8_t *)in->data;
    size_t length_bytes = 0;
    if (bytes[1] >= LENGTH_IN_2_BYTES)
        length_bytes = bytes[1] == LENGTH_IN_2_BYTES ? 2 : 8;
    if (in->length < 2 + length_bytes)
        return;
    socket->is_in_frame = true;
    socket->first_byte = bytes[0];
    socket->remaining = length_bytes ? 0 : bytes[1];
    for (size_t i = 0; i < length_bytes; i++)
        socket->remaining = socket->remaining << 8 | bytes[2 + i];
    hutch__buf_consume(in, 2 + length_bytes);
}

static void write_frame(uint8_t first_byte, const char *payload, size_t length,
                        struct hutch__buf *out)
{
    uint8_t header[10] = { first_byte, (uint8_t)length };
    size_t length_bytes = 0;
    if (length >= LENGTH_IN_2_BYTES) {
        length_bytes = length <= UINT16_MAX ? 2 : 8;
        header[1] = length_bytes == 2 ? LENGTH_IN_2_BYTES : LENGTH_IN_8_BYTES;
    }
    for (size_t i = 0; i < length_bytes; i++)
        header[2 + i] = (uint8_t)((uint64_t)length >> 8 * (length_bytes - 1 - i));
    hutch__buf_append(out, header, 2 + length_bytes);
    hutch__buf_append(out, payload, length);
}

static void pass_payload(struct websocket *socket, struct hutch__buf *in, size_t length,
                         struct hutch__buf *out)
{
    HUTCH_AUTO_BUF struct hutch__buf scrubbed = { 0 };
    socket->remaining -= length;
    socket->is_in_frame = socket->remaining > 0;
    uint8_t first_byte = socket->first_byte;
    if (socket->is_in_frame)
        first_byte &= (uint8_t)~FINAL;
    if (first_byte & IS_CONTROL) {
        scrubber_whole(socket->scrubber, hutch__buf_text(in), length, &scrubbed);
        scrubbed.length = HUTCH_MIN(scrubbed.length, CONTROL_MAX_BYTES);
    } else {
        scrubber_stream(socket->scrubber, hutch__buf_text(in), length, first_byte & FINAL,
                        &scrubbed);
    }
    hutch__buf_consume(in, length);
    out->failed = out->failed || scrubbed.failed;
    write_frame(first_byte, hutch__buf_text(&scrubbed), scrubbed.length, out);
    /* The rest of this frame continues the message, which the opcode 0 says. */
    socket->first_byte &= FINAL;
}

bool websocket_scrub(void *context, struct hutch__buf *in, struct hutch__buf *out)
{
    struct websocket *socket = context;
    for (;;) {
        if (!socket->is_in_frame && in->length >= 2) {
            /* A server may not mask its frames, and a mask would hide an echo. */
            if (in->data[1] & MASKED)
                return false;
            read_header(socket, in);
        }
        if (!socket->is_in_frame)
            return true;
        if (socket->first_byte & IS_CONTROL && socket->remaining > CONTROL_MAX_BYTES)
            return false;
        size_t length = (size_t)HUTCH_MIN(socket->remaining, FRAGMENT_BYTES);
        if (in->length < length)
            return true;
        pass_payload(socket, in, length, out);
    }
}
