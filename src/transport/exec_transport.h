/* The plain transport: one engine `exec` per command, with a shell in place of the guest. It is the
 * safety net for containers in which no guest runs. */
#pragma once

#include "engine/engine.h"
#include "link/exchange.h"

/* Stands in for the guest's hello. `tether` is given a process whose end stops the container, if
 * `flags` has HUTCH_CONNECT_OWNED. */
int hutch__exec_transport_prepare(const struct hutch__call *call,
                                  const struct hutch__container *container, unsigned flags,
                                  struct hutch__child *tether, hutch_error **err);
/* Ends any client's tether without stopping the container. It does nothing where there is no shell.
 */
void hutch__exec_transport_disown(const struct hutch__call *call,
                                  const struct hutch__container *container);
/* Like hutch__exchange(), for an exec request. `boot_id` is 0 if the command never began. */
int hutch__exec_transport_exchange(const struct hutch__call *call,
                                   const struct hutch__container *container,
                                   struct hutch__request *request, uint64_t *boot_id,
                                   hutch_error **err);
/* A number that differs for each start of the container; 0 if it cannot be learned. */
uint64_t hutch__exec_transport_boot_id(const struct hutch__call *call,
                                       const struct hutch__container *container);
/* Sends TERM to every command, and waits out the grace of a stop. */
void hutch__exec_transport_terminate(const struct hutch__call *call,
                                     const struct hutch__container *container);
