/* A hutch_connection is a TCP connection that the link carries, into or out of the sandbox. It is
 * one long exchange, which has no thread of its own and makes progress only during calls on the
 * connection. */
#pragma once

#include "link/exchange.h"

HUTCH_DEFINE_AUTO(hutch_connection)

/* Makes a connection that is not connected yet. The caller adds the parameters that a request of
 * this `kind` needs to *request, and passes that to hutch__connection_dial(). */
hutch_connection *hutch__connection_new(enum hutch__request_kind kind, hutch_cancel *cancel,
                                        struct hutch__request **request);
/* Connects over `link`. After a failure, the call can be repeated with another link. */
int hutch__connection_dial(struct hutch__link *link, struct hutch__request *request,
                           hutch_error **err);
/* Waits for a program in the sandbox to reach a port on which the guest listens for the gateway.
 * `kind` is one of the kinds of `accept`, and says which port. */
int hutch__connection_accept(hutch_connection **out, struct hutch__link *link,
                             enum hutch__request_kind kind, hutch_error **err);
/* This is hutch_connection_relay() for a Unix socket, which cannot show a reset. Unless
 * `end_marker` is 0, each side sends a byte on that second socket before it ends its direction in
 * good order. */
int hutch__connection_relay(hutch_connection *connection, int socket, int end_marker,
                            hutch_error **err);
