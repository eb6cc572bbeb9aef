/* A TCP connection that the link carries, in either direction. */
#pragma once

#include "link/exchange.h"

HUTCH_DEFINE_AUTO(hutch_connection)

/* Not yet connected. Its request, which wants the kind's parameters, is for
 * hutch__connection_dial(). */
hutch_connection *hutch__connection_new(enum hutch__request_kind kind, hutch_cancel *cancel,
                                        struct hutch__request **request);
/* Can be repeated, on another link. */
int hutch__connection_dial(struct hutch__link *link, struct hutch__request *request,
                           hutch_error **err);
/* Waits for a program in the sandbox to connect to the guest's proxy port. */
int hutch__connection_accept(hutch_connection **out, struct hutch__link *link, hutch_error **err);
