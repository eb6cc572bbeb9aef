/* Writing nftables rules as netlink messages. The programs that install a fence are static and run
 * in any image, so they can use neither the program `nft` nor its library.
 *
 * A rule is nft_begin_rule(), any number of nft_match_ calls, and one nft_then_ call. */
#pragma once

#include "base/net/address.h"
#include "programs/fence/netlink.h"

enum { NFT_NETLINK_PROTOCOL = 12 };

struct nft_batch {
    struct hutch__buf messages;
    size_t rule_start;
    size_t expressions_start;
};

enum nft_chain_kind {
    NFT_CHAIN_FILTERS_OUTPUT,
    NFT_CHAIN_REDIRECTS_OUTPUT, /* It sees a packet before the filter does. */
    NFT_CHAIN_PLAIN,            /* Only nft_then_goto() leads to it. */
};

/* Begins a batch that makes the table "inet hutch". */
void nft_begin(struct nft_batch *batch);
void nft_add_chain(struct nft_batch *batch, const char *name, enum nft_chain_kind kind);
/* The kernel applies the whole batch or none of it. On failure this sets errno. */
bool nft_commit(struct nft_batch *batch, int socket);

void nft_begin_rule(struct nft_batch *batch, const char *chain);
void nft_match_destination(struct nft_batch *batch, const struct hutch__range *range);
void nft_match_protocol(struct nft_batch *batch, uint8_t protocol);
void nft_match_port(struct nft_batch *batch, unsigned port);
void nft_match_loopback_interface(struct nft_batch *batch);
/* Matches every TCP packet but the one that opens a connection. */
void nft_match_open_tcp_connection(struct nft_batch *batch);
/* Matches a packet that answers one from outside. This turns connection tracking on. */
void nft_match_reply(struct nft_batch *batch);
void nft_match_icmpv6_types(struct nft_batch *batch, uint8_t first, uint8_t last);

void nft_then_accept(struct nft_batch *batch);
void nft_then_drop(struct nft_batch *batch);
void nft_then_goto(struct nft_batch *batch, const char *chain);
void nft_then_reset(struct nft_batch *batch);
/* Sends the connection to that port of the loopback. */
void nft_then_redirect(struct nft_batch *batch, unsigned port);
