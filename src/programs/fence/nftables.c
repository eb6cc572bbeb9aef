#include "programs/fence/nftables.h"

#include <arpa/inet.h>
#include <string.h>

#define TABLE "hutch"

/* These numbers are from <linux/netfilter/nf_tables.h> and its neighbours, which musl does not
 * have. Each enum holds the attributes of one object or expression. */
enum { SUBSYSTEM = 10, BATCH_BEGIN = 16, BATCH_END = 17 };
enum { NEW_TABLE = 0, NEW_CHAIN = 3, NEW_RULE = 6 };
enum { FAMILY_INET = 1, FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };
enum { TABLE_NAME = 1 };
enum { CHAIN_TABLE = 1, CHAIN_NAME = 3, CHAIN_HOOK = 4, CHAIN_TYPE = 7 };
enum { HOOK_NUMBER = 1, HOOK_PRIORITY = 2, HOOK_OUTPUT = 3, PRIORITY_NAT = -100 };
enum { RULE_TABLE = 1, RULE_CHAIN = 2, RULE_EXPRESSIONS = 4, LIST_ELEMENT = 1 };
enum { EXPRESSION_NAME = 1, EXPRESSION_DATA = 2 };
enum { DATA_VALUE = 1, DATA_VERDICT = 2, VERDICT_CODE = 1, VERDICT_CHAIN = 2 };
enum { VERDICT_DROP = 0, VERDICT_ACCEPT = 1, VERDICT_GOTO = -4 };
enum { REGISTER_VERDICT = 0, REGISTER = 1 };
/* The expressions "meta" and "ct" both load the value that a key names. */
enum { LOAD_REGISTER = 1, LOAD_KEY = 2 };
enum { META_OUTPUT_INTERFACE = 5, META_FAMILY = 15, META_PROTOCOL = 16, CT_DIRECTION = 1 };
enum { PAYLOAD_REGISTER = 1, PAYLOAD_BASE = 2, PAYLOAD_OFFSET = 3, PAYLOAD_LENGTH = 4 };
enum { BASE_NETWORK = 1, BASE_TRANSPORT = 2 };
enum { COMPARE_REGISTER = 1, COMPARE_OPERATOR = 2, COMPARE_DATA = 3 };
enum { EQUAL = 0, NOT_EQUAL = 1, AT_MOST = 3, AT_LEAST = 5 };
enum { BITWISE_SOURCE = 1, BITWISE_TARGET = 2, BITWISE_LENGTH = 3, BITWISE_MASK = 4, BITWISE_XOR };
enum { IMMEDIATE_REGISTER = 1, IMMEDIATE_DATA = 2 };
enum { REJECT_TYPE = 1, REJECT_WITH_RESET = 1, REDIRECT_PORT_REGISTER = 1 };

/* Offsets in the headers of a packet. */
enum { IPV4_DESTINATION = 16, IPV6_DESTINATION = 24, DESTINATION_PORT = 2, TCP_FLAGS = 13 };
enum { TCP_SYN = 0x02, TCP_ACK = 0x10, LOOPBACK_INTERFACE = 1, DIRECTION_REPLY = 1 };

static size_t begin_message(struct hutch__buf *out, unsigned type)
{
    const uint8_t header[4] = { FAMILY_INET };
    return netlink_begin_message(out, (uint16_t)(SUBSYSTEM << 8 | type),
                                 NETLINK_FLAGS_CREATE | NETLINK_FLAGS_APPEND, header,
                                 sizeof(header));
}

static void add_batch_mark(struct hutch__buf *out, uint16_t type)
{
    const uint8_t header[4] = { [3] = SUBSYSTEM };
    netlink_end_message(out, netlink_begin_message(out, type, 0, header, sizeof(header)));
}

void nft_begin(struct nft_batch *batch)
{
    struct hutch__buf *out = &batch->messages;
    add_batch_mark(out, BATCH_BEGIN);
    size_t message = begin_message(out, NEW_TABLE);
    netlink_add_text(out, TABLE_NAME, TABLE);
    netlink_end_message(out, message);
}

void nft_add_chain(struct nft_batch *batch, const char *name, enum nft_chain_kind kind)
{
    struct hutch__buf *out = &batch->messages;
    size_t message = begin_message(out, NEW_CHAIN);
    netlink_add_text(out, CHAIN_TABLE, TABLE);
    netlink_add_text(out, CHAIN_NAME, name);
    if (kind != NFT_CHAIN_PLAIN) {
        bool redirects = kind == NFT_CHAIN_REDIRECTS_OUTPUT;
        netlink_add_text(out, CHAIN_TYPE, redirects ? "nat" : "filter");
        size_t hook = netlink_begin_nest(out, CHAIN_HOOK);
        netlink_add_be32(out, HOOK_NUMBER, HOOK_OUTPUT);
        netlink_add_be32(out, HOOK_PRIORITY, redirects ? (uint32_t)PRIORITY_NAT : 0);
        netlink_end_nest(out, hook);
    }
    netlink_end_message(out, message);
}

bool nft_commit(struct nft_batch *batch, int socket)
{
    add_batch_mark(&batch->messages, BATCH_END);
    return netlink_send(socket, &batch->messages);
}

void nft_begin_rule(struct nft_batch *batch, const char *chain)
{
    struct hutch__buf *out = &batch->messages;
    batch->rule_start = begin_message(out, NEW_RULE);
    netlink_add_text(out, RULE_TABLE, TABLE);
    netlink_add_text(out, RULE_CHAIN, chain);
    batch->expressions_start = netlink_begin_nest(out, RULE_EXPRESSIONS);
}

static void end_rule(struct nft_batch *batch)
{
    netlink_end_nest(&batch->messages, batch->expressions_start);
    netlink_end_message(&batch->messages, batch->rule_start);
}

/* ---- Expressions. A match loads a value into one register, may mask it, and compares it. ---- */

struct expression {
    size_t element_start;
    size_t data_start;
};

static struct expression begin_expression(struct hutch__buf *out, const char *name)
{
    struct expression expression = { .element_start = netlink_begin_nest(out, LIST_ELEMENT) };
    netlink_add_text(out, EXPRESSION_NAME, name);
    expression.data_start = netlink_begin_nest(out, EXPRESSION_DATA);
    return expression;
}

static void end_expression(struct hutch__buf *out, struct expression expression)
{
    netlink_end_nest(out, expression.data_start);
    netlink_end_nest(out, expression.element_start);
}

static void add_value(struct hutch__buf *out, uint16_t type, const void *value, size_t size)
{
    size_t nest = netlink_begin_nest(out, type);
    netlink_add(out, DATA_VALUE, value, size);
    netlink_end_nest(out, nest);
}

static void load_key(struct hutch__buf *out, const char *source, uint32_t key)
{
    struct expression expression = begin_expression(out, source);
    netlink_add_be32(out, LOAD_REGISTER, REGISTER);
    netlink_add_be32(out, LOAD_KEY, key);
    end_expression(out, expression);
}

static void load_payload(struct hutch__buf *out, uint32_t base, uint32_t offset, size_t size)
{
    struct expression expression = begin_expression(out, "payload");
    netlink_add_be32(out, PAYLOAD_REGISTER, REGISTER);
    netlink_add_be32(out, PAYLOAD_BASE, base);
    netlink_add_be32(out, PAYLOAD_OFFSET, offset);
    netlink_add_be32(out, PAYLOAD_LENGTH, (uint32_t)size);
    end_expression(out, expression);
}

static void apply_mask(struct hutch__buf *out, const uint8_t *mask, size_t size)
{
    static const uint8_t zeros[16];
    struct expression expression = begin_expression(out, "bitwise");
    netlink_add_be32(out, BITWISE_SOURCE, REGISTER);
    netlink_add_be32(out, BITWISE_TARGET, REGISTER);
    netlink_add_be32(out, BITWISE_LENGTH, (uint32_t)size);
    add_value(out, BITWISE_MASK, mask, size);
    add_value(out, BITWISE_XOR, zeros, size);
    end_expression(out, expression);
}

static void compare(struct hutch__buf *out, uint32_t comparison, const void *value, size_t size)
{
    struct expression expression = begin_expression(out, "cmp");
    netlink_add_be32(out, COMPARE_REGISTER, REGISTER);
    netlink_add_be32(out, COMPARE_OPERATOR, comparison);
    add_value(out, COMPARE_DATA, value, size);
    end_expression(out, expression);
}

static void compare_byte(struct hutch__buf *out, uint32_t comparison, uint8_t value)
{
    compare(out, comparison, &value, 1);
}

/* ---- Matches ---- */

void nft_match_destination(struct nft_batch *batch, const struct hutch__range *range)
{
    struct hutch__buf *out = &batch->messages;
    load_key(out, "meta", META_FAMILY);
    compare_byte(out, EQUAL, range->is_ipv6 ? FAMILY_IPV6 : FAMILY_IPV4);
    if (!range->bits)
        return;
    size_t size = (range->bits + 7) / 8;
    load_payload(out, BASE_NETWORK, range->is_ipv6 ? IPV6_DESTINATION : IPV4_DESTINATION, size);
    if (range->bits % 8) {
        struct hutch__range ones = *range;
        memset(ones.bytes, 0xff, sizeof(ones.bytes));
        struct hutch__range mask = hutch__range_prefix(ones, range->bits);
        apply_mask(out, mask.bytes, size);
    }
    compare(out, EQUAL, range->bytes, size);
}

void nft_match_protocol(struct nft_batch *batch, uint8_t protocol)
{
    load_key(&batch->messages, "meta", META_PROTOCOL);
    compare_byte(&batch->messages, EQUAL, protocol);
}

void nft_match_port(struct nft_batch *batch, unsigned port)
{
    uint16_t big_endian = htons((uint16_t)port);
    load_payload(&batch->messages, BASE_TRANSPORT, DESTINATION_PORT, sizeof(big_endian));
    compare(&batch->messages, EQUAL, &big_endian, sizeof(big_endian));
}

void nft_match_loopback_interface(struct nft_batch *batch)
{
    const uint32_t index = LOOPBACK_INTERFACE;
    load_key(&batch->messages, "meta", META_OUTPUT_INTERFACE);
    compare(&batch->messages, EQUAL, &index, sizeof(index));
}

void nft_match_open_tcp_connection(struct nft_batch *batch)
{
    const uint8_t mask = TCP_SYN | TCP_ACK;
    nft_match_protocol(batch, IPPROTO_TCP);
    load_payload(&batch->messages, BASE_TRANSPORT, TCP_FLAGS, 1);
    apply_mask(&batch->messages, &mask, 1);
    compare_byte(&batch->messages, NOT_EQUAL, TCP_SYN);
}

void nft_match_reply(struct nft_batch *batch)
{
    load_key(&batch->messages, "ct", CT_DIRECTION);
    compare_byte(&batch->messages, EQUAL, DIRECTION_REPLY);
}

void nft_match_icmpv6_types(struct nft_batch *batch, uint8_t first, uint8_t last)
{
    nft_match_protocol(batch, IPPROTO_ICMPV6);
    load_payload(&batch->messages, BASE_TRANSPORT, 0, 1);
    compare_byte(&batch->messages, AT_LEAST, first);
    compare_byte(&batch->messages, AT_MOST, last);
}

/* ---- Actions ---- */

static void end_with_verdict(struct nft_batch *batch, int code, const char *chain)
{
    struct hutch__buf *out = &batch->messages;
    struct expression expression = begin_expression(out, "immediate");
    netlink_add_be32(out, IMMEDIATE_REGISTER, REGISTER_VERDICT);
    size_t data = netlink_begin_nest(out, IMMEDIATE_DATA);
    size_t verdict = netlink_begin_nest(out, DATA_VERDICT);
    netlink_add_be32(out, VERDICT_CODE, (uint32_t)code);
    if (chain)
        netlink_add_text(out, VERDICT_CHAIN, chain);
    netlink_end_nest(out, verdict);
    netlink_end_nest(out, data);
    end_expression(out, expression);
    end_rule(batch);
}

void nft_then_accept(struct nft_batch *batch)
{
    end_with_verdict(batch, VERDICT_ACCEPT, NULL);
}

void nft_then_drop(struct nft_batch *batch)
{
    end_with_verdict(batch, VERDICT_DROP, NULL);
}

void nft_then_goto(struct nft_batch *batch, const char *chain)
{
    end_with_verdict(batch, VERDICT_GOTO, chain);
}

void nft_then_reset(struct nft_batch *batch)
{
    struct expression expression = begin_expression(&batch->messages, "reject");
    netlink_add_be32(&batch->messages, REJECT_TYPE, REJECT_WITH_RESET);
    end_expression(&batch->messages, expression);
    end_rule(batch);
}

void nft_then_redirect(struct nft_batch *batch, unsigned port)
{
    struct hutch__buf *out = &batch->messages;
    uint16_t big_endian = htons((uint16_t)port);
    struct expression expression = begin_expression(out, "immediate");
    netlink_add_be32(out, IMMEDIATE_REGISTER, REGISTER);
    add_value(out, IMMEDIATE_DATA, &big_endian, sizeof(big_endian));
    end_expression(out, expression);
    expression = begin_expression(out, "redir");
    netlink_add_be32(out, REDIRECT_PORT_REGISTER, REGISTER);
    end_expression(out, expression);
    end_rule(batch);
}
