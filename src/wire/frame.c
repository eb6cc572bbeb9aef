#include "wire/frame.h"

#include <errno.h>
#include <string.h>

enum {
    HELLO_MAGIC = 0x48555443, /* "HUTC" */
    HELLO_SIZE = 40,
};

uint32_t hutch__frame_read_header(struct hutch__reader *in, struct hutch__frame *frame)
{
    uint32_t length = hutch__read_u32(in);
    frame->stream = hutch__read_u32(in);
    frame->type = hutch__read_u8(in);
    frame->channel = hutch__read_u8(in);
    hutch__read_u16(in); /* This field is reserved. */
    return length;
}

enum hutch__parse hutch__frame_read(struct hutch__reader *in, struct hutch__frame *frame)
{
    if (in->left < HUTCH_FRAME_HEADER_SIZE)
        return HUTCH_PARSE_INCOMPLETE;
    struct hutch__reader rest = *in;
    uint32_t length = hutch__frame_read_header(&rest, frame);
    if (length > HUTCH_PAYLOAD_MAX)
        return HUTCH_PARSE_MALFORMED;
    if (rest.left < length)
        return HUTCH_PARSE_INCOMPLETE;
    frame->payload = (struct hutch__reader){ .next = rest.next, .left = length };
    *in = (struct hutch__reader){ .next = rest.next + length, .left = rest.left - length };
    return HUTCH_PARSE_OK;
}

void hutch__frame_write_header(struct hutch__buf *out, uint32_t stream, enum hutch__frame_type type,
                               uint8_t channel, size_t length)
{
    hutch__write_u32(out, (uint32_t)length);
    hutch__write_u32(out, stream);
    hutch__write_u8(out, (uint8_t)type);
    hutch__write_u8(out, channel);
    hutch__write_u16(out, 0);
}

void hutch__frame_write(struct hutch__buf *out, uint32_t stream, enum hutch__frame_type type,
                        uint8_t channel, const void *payload, size_t length)
{
    hutch__frame_write_header(out, stream, type, channel, length);
    hutch__buf_append(out, payload, length);
}

void hutch__frame_write_credit(struct hutch__buf *out, uint32_t stream, uint32_t bytes)
{
    hutch__frame_write_header(out, stream, HUTCH_FRAME_CREDIT, 0, sizeof(bytes));
    hutch__write_u32(out, bytes);
}

void hutch__frame_write_fail(struct hutch__buf *out, uint32_t stream, enum hutch__failure failure,
                             hutch_reason reason, const char *message)
{
    size_t length = sizeof(uint16_t) + strlen(message) + 1 + sizeof(uint16_t);
    hutch__frame_write_header(out, stream, HUTCH_FRAME_FAIL, 0, length);
    hutch__write_u16(out, (uint16_t)failure);
    hutch__write_string(out, message);
    hutch__write_u16(out, (uint16_t)reason);
}

hutch_reason hutch__reason_from_errno(int errno_value)
{
    switch (errno_value) {
    case EISDIR:
        return HUTCH_REASON_IS_A_DIRECTORY;
    case ENOTDIR:
        return HUTCH_REASON_NOT_A_DIRECTORY;
    case ENOTEMPTY:
        return HUTCH_REASON_DIRECTORY_NOT_EMPTY;
    case ELOOP:
        return HUTCH_REASON_LINK_LOOP;
    case ENAMETOOLONG:
        return HUTCH_REASON_NAME_TOO_LONG;
    case EROFS:
        return HUTCH_REASON_READ_ONLY_FILE_SYSTEM;
    case ENOENT:
        return HUTCH_REASON_NO_SUCH_FILE;
    default:
        return HUTCH_REASON_NONE;
    }
}

hutch_reason hutch__reason_read(struct hutch__reader *in)
{
    if (in->left < sizeof(uint16_t))
        return HUTCH_REASON_NONE;
    uint16_t reason = hutch__read_u16(in);
    switch (reason) {
    case HUTCH_REASON_IS_A_DIRECTORY:
    case HUTCH_REASON_NOT_A_DIRECTORY:
    case HUTCH_REASON_NOT_A_REGULAR_FILE:
    case HUTCH_REASON_DIRECTORY_NOT_EMPTY:
    case HUTCH_REASON_LINK_LOOP:
    case HUTCH_REASON_NAME_TOO_LONG:
    case HUTCH_REASON_READ_ONLY_FILE_SYSTEM:
    case HUTCH_REASON_NO_SUCH_FILE:
    case HUTCH_REASON_NO_SUCH_PROCESS:
    case HUTCH_REASON_BAD_CWD:
    case HUTCH_REASON_UNKNOWN_USER:
    case HUTCH_REASON_BAD_PARAMETER_VALUE:
        return (hutch_reason)reason;
    default:
        /* The guest is not trusted, so it cannot claim, say, that the sandbox does not exist. */
        return HUTCH_REASON_NONE;
    }
}

void hutch__hello_write(struct hutch__buf *out, const struct hutch__hello *hello)
{
    hutch__frame_write_header(out, 0, HUTCH_FRAME_HELLO, 0, HELLO_SIZE);
    hutch__write_u32(out, HELLO_MAGIC);
    hutch__write_u16(out, hello->min_version);
    hutch__write_u16(out, hello->max_version);
    hutch__write_u64(out, hello->request_kinds);
    hutch__write_u32(out, hello->stream_window);
    hutch__write_u32(out, hello->link_window);
    hutch__write_u64(out, hello->guest_id);
    hutch__write_u64(out, hello->boot_id);
}

static bool is_valid_window_size(uint32_t size)
{
    return size >= HUTCH_WINDOW_MIN && size <= HUTCH_WINDOW_MAX;
}

bool hutch__hello_read(const struct hutch__frame *frame, struct hutch__hello *hello)
{
    struct hutch__reader in = frame->payload;
    uint32_t magic = hutch__read_u32(&in);
    hello->min_version = hutch__read_u16(&in);
    hello->max_version = hutch__read_u16(&in);
    hello->request_kinds = hutch__read_u64(&in);
    hello->stream_window = hutch__read_u32(&in);
    hello->link_window = hutch__read_u32(&in);
    hello->guest_id = hutch__read_u64(&in);
    hello->boot_id = hutch__read_u64(&in);
    return frame->type == HUTCH_FRAME_HELLO && !in.failed && magic == HELLO_MAGIC &&
           is_valid_window_size(hello->stream_window) &&
           (!hello->link_window || is_valid_window_size(hello->link_window));
}

bool hutch__hello_shares_version(const struct hutch__hello *hello)
{
    return hello->min_version <= HUTCH_WIRE_VERSION && hello->max_version >= HUTCH_WIRE_VERSION;
}

size_t hutch__link_window_room(const struct hutch__link_window *window)
{
    if (!window->size)
        return SIZE_MAX;
    uint32_t left = window->size - window->sent;
    return left > HUTCH_FRAME_CHARGE ? left - HUTCH_FRAME_CHARGE : 0;
}

void hutch__link_window_send(struct hutch__link_window *window, size_t length)
{
    if (window->size)
        window->sent += (uint32_t)length + HUTCH_FRAME_CHARGE;
}

void hutch__link_window_receive(struct hutch__link_window *window, size_t length,
                                struct hutch__buf *out)
{
    if (!window->size)
        return;
    window->received += (uint32_t)length + HUTCH_FRAME_CHARGE;
    if (window->received >= window->size / 4) {
        hutch__frame_write_credit(out, 0, window->received);
        window->received = 0;
    }
}

bool hutch__link_window_credit(struct hutch__link_window *window, uint32_t length)
{
    if (length > window->sent)
        return false;
    window->sent -= length;
    return true;
}
