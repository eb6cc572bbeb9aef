/* Building a batch of netlink messages, and sending it to the kernel. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum { NETLINK_FLAGS_CREATE = 0x400, NETLINK_FLAGS_APPEND = 0x800 };

/* netlink_begin_message() and netlink_begin_nest() return an offset, which the matching
 * netlink_end_ function takes once the content has been appended. */
size_t netlink_begin_message(struct hutch__buf *out, uint16_t type, uint16_t flags,
                             const void *header, size_t header_size);
void netlink_end_message(struct hutch__buf *out, size_t start);
size_t netlink_begin_nest(struct hutch__buf *out, uint16_t type);
void netlink_end_nest(struct hutch__buf *out, size_t start);

void netlink_add(struct hutch__buf *out, uint16_t type, const void *value, size_t size);
void netlink_add_text(struct hutch__buf *out, uint16_t type, const char *text);
/* Adds a number in network byte order, as nftables wants it. */
void netlink_add_be32(struct hutch__buf *out, uint16_t type, uint32_t value);

/* Sends the messages. If the kernel refuses one, this returns false and sets errno. */
bool netlink_send(int socket, const struct hutch__buf *messages);
