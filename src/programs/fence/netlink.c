#include "programs/fence/netlink.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

/* These and the two structs are from <linux/netlink.h>, which musl does not have. */
enum { FLAG_REQUEST = 1, TYPE_ERROR = 2, ATTRIBUTE_NESTED = 0x8000 };

struct message_header {
    uint32_t length;
    uint16_t type;
    uint16_t flags;
    uint32_t sequence;
    uint32_t port;
};

struct attribute_header {
    uint16_t length;
    uint16_t type;
};

size_t netlink_begin_message(struct hutch__buf *out, uint16_t type, uint16_t flags,
                             const void *header, size_t header_size)
{
    size_t start = out->length;
    struct message_header message = { .type = type, .flags = (uint16_t)(flags | FLAG_REQUEST) };
    hutch__buf_append(out, &message, sizeof(message));
    hutch__buf_append(out, header, header_size);
    return start;
}

void netlink_end_message(struct hutch__buf *out, size_t start)
{
    uint32_t length = (uint32_t)(out->length - start);
    if (!out->failed)
        memcpy(out->data + start, &length, sizeof(length));
}

size_t netlink_begin_nest(struct hutch__buf *out, uint16_t type)
{
    size_t start = out->length;
    struct attribute_header header = { .type = type | ATTRIBUTE_NESTED };
    hutch__buf_append(out, &header, sizeof(header));
    return start;
}

void netlink_end_nest(struct hutch__buf *out, size_t start)
{
    uint16_t length = (uint16_t)(out->length - start);
    if (!out->failed)
        memcpy(out->data + start, &length, sizeof(length));
}

void netlink_add(struct hutch__buf *out, uint16_t type, const void *value, size_t size)
{
    static const char padding[4];
    struct attribute_header header = { .length = (uint16_t)(sizeof(header) + size), .type = type };
    hutch__buf_append(out, &header, sizeof(header));
    hutch__buf_append(out, value, size);
    hutch__buf_append(out, padding, (4 - size % 4) % 4);
}

void netlink_add_text(struct hutch__buf *out, uint16_t type, const char *text)
{
    netlink_add(out, type, text, strlen(text) + 1);
}

void netlink_add_be32(struct hutch__buf *out, uint16_t type, uint32_t value)
{
    uint32_t big_endian = htonl(value);
    netlink_add(out, type, &big_endian, sizeof(big_endian));
}

bool netlink_send(int socket, const struct hutch__buf *messages)
{
    if (messages->failed) {
        errno = ENOMEM;
        return false;
    }
    /* A batch has to fit in the socket's buffer. Only the host's root may force a size beyond the
     * system's limit. */
    int size = (int)messages->length + 4096;
    if (setsockopt(socket, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0)
        setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
    if (send(socket, messages->data, messages->length, 0) < 0)
        return false;
    /* The kernel handles the messages during send(), and answers only those that fail. */
    struct {
        struct message_header header;
        int error;
    } answer = { .error = -EPROTO };
    if (recv(socket, &answer, sizeof(answer), MSG_DONTWAIT) < 0)
        return errno == EAGAIN;
    errno = answer.header.type == TYPE_ERROR ? -answer.error : EPROTO;
    return false;
}
