/* The transport 'exec' runs each command through the engine's own `exec`, with a shell doing the
 * guest's work. It is the fallback for containers in which no guest can run.
 *
 * exec_transport.c deals with the container as a whole, exec_command.c runs one command, and
 * exec_script.c writes the script for that command. */
#pragma once

#include "engine/engine.h"
#include "link/exchange.h"

/* Checks that the container has a working shell, and creates its working directory. With
 * HUTCH_CONNECT_OWNED in `flags` it also starts a process, returned in *keepalive, that stops the
 * container when its stdin closes. */
int hutch__exec_transport_prepare(const struct hutch__call *call,
                                  const struct hutch__container *container, unsigned flags,
                                  struct hutch__child *keepalive, hutch_error **err);
/* Kills the keepalive process, whichever process on the host started it, so that the container no
 * longer stops when that owner exits. It does nothing in a container that has no shell. */
void hutch__exec_transport_disown(const struct hutch__call *call,
                                  const struct hutch__container *container);
/* Runs a request and waits for its answer, as hutch__exchange() does on a link. The request must be
 * one to run a command. *boot_id is 0 if the command never began. */
int hutch__exec_transport_exchange(const struct hutch__call *call,
                                   const struct hutch__container *container,
                                   struct hutch__request *request, uint64_t *boot_id,
                                   hutch_error **err);
/* Returns a number that differs for each start of the container, or 0 if it cannot be learned. */
uint64_t hutch__exec_transport_boot_id(const struct hutch__call *call,
                                       const struct hutch__container *container);
/* Sends TERM to every command, and waits for them to end. The wait is limited to a little less than
 * HUTCH_STOP_GRACE_MS. */
void hutch__exec_transport_terminate(const struct hutch__call *call,
                                     const struct hutch__container *container);
